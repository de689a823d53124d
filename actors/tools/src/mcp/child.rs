//! An MCP server's process: it sees only the environment that it was given, and ends when the node is done with it.
//!
//! It leads a process group, so that stopping a launcher stops what it launched. If the node is killed outright, the
//! server's input closes, which the protocol makes its signal to exit; on Linux the kernel kills it as well.

use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{self, ChildStdin, ChildStdout, Command};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use crate::secret::Revealed;

/// How long a server has to exit by itself once its input is closed.
const EXIT_GRACE: Duration = Duration::from_secs(1);
const LINE_BYTES_MAX: u64 = 2048;
const LINES_PER_WINDOW_MAX: u32 = 200;
const WINDOW: Duration = Duration::from_secs(60);

/// Dropping it stops the process.
pub(super) struct Child {
    stop: oneshot::Sender<()>,
}

/// Dropping it kills the group at once, which also happens when the runtime shuts down.
struct Process {
    leader: process::Child,
    #[cfg(unix)]
    group: Option<rustix::process::Pid>,
    _keeps_thread: mpsc::Sender<()>,
}

impl Child {
    pub(super) async fn start(
        entry: &str,
        program: &str,
        arguments: &[String],
        env: &Revealed,
    ) -> Result<(Self, ChildStdout, ChildStdin), String> {
        let cannot = |cause: io::Error| format!("`{program}` cannot be started: {cause}");
        let mut process = Process::spawn(program.to_owned(), arguments.to_vec(), env.clone()).await.map_err(cannot)?;
        let leader = &mut process.leader;
        let (Some(input), Some(output), Some(errors)) =
            (leader.stdin.take(), leader.stdout.take(), leader.stderr.take())
        else {
            return Err(cannot(io::ErrorKind::BrokenPipe.into()));
        };
        let (tool, env) = (entry.to_owned(), env.clone());
        tokio::spawn(async move { relay_lines(errors, &env, |line| tracing::info!(tool, "MCP server: {line}")).await });
        let (tool, (stop, mut stopped)) = (entry.to_owned(), oneshot::channel());
        tokio::spawn(async move {
            tokio::select! {
                _ = &mut stopped => drop(timeout(EXIT_GRACE, process.leader.wait()).await),
                Ok(status) = process.leader.wait() => tracing::warn!(tool, "an MCP server ended with {status}"),
            }
            drop((stopped, process));
        });
        Ok((Self { stop }, output, input))
    }

    pub(super) fn is_running(&self) -> bool {
        !self.stop.is_closed()
    }
}

impl Process {
    /// Linux ties a child's death to the thread that started it, so each has a thread that lasts as long as it should.
    async fn spawn(program: String, arguments: Vec<String>, env: Revealed) -> io::Result<Self> {
        let (runtime, (spawned, result)) = (tokio::runtime::Handle::current(), oneshot::channel());
        thread::Builder::new().name("mcp-parent".into()).spawn(move || {
            let (keeps_thread, released) = mpsc::channel();
            let _in_runtime = runtime.enter();
            let leader = command(&program, &arguments, &env).and_then(|mut command| command.spawn());
            drop(spawned.send(leader.map(|leader| Self {
                #[cfg(unix)]
                group: leader.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed())),
                leader,
                _keeps_thread: keeps_thread,
            })));
            let _ = released.recv();
        })?;
        result.await.map_err(io::Error::other)?
    }
}

#[cfg(unix)]
impl Drop for Process {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            // The only failure is that the group is already empty.
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}

fn command(program: &str, arguments: &[String], env: &Revealed) -> io::Result<Command> {
    // The search must use the node's PATH, and the child may have none.
    let path = which::which(program)
        .map_err(|_| io::Error::other("it is not an executable file, or is not on the node's PATH"))?;
    let mut command = Command::new(path);
    command.args(arguments).env_clear().envs(env.values.iter().cloned()).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    #[cfg(unix)]
    command.process_group(0);
    #[cfg(target_os = "linux")]
    die_with_parent(&mut command);
    Ok(command)
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "only the child itself can ask for this, between fork and exec")]
fn die_with_parent(command: &mut Command) {
    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
    let node = getpid();
    let ask = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The signal never comes if the node died before it was asked for.
        if getppid() == Some(node) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: The closure makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(ask) };
}

/// Passes on a bounded number of bounded lines, and reads the rest too, since a full pipe would block the server.
pub(crate) async fn relay_lines(stream: impl AsyncRead + Unpin, env: &Revealed, mut log: impl FnMut(&str)) {
    let mut stream = BufReader::new(stream);
    let (mut window, mut lines, mut at_start) = (Instant::now(), 0, true);
    let mut piece = Vec::new();
    while (&mut stream).take(LINE_BYTES_MAX).read_until(b'\n', &mut piece).await.is_ok_and(|read| read > 0) {
        let whole = piece.ends_with(b"\n");
        if window.elapsed() >= WINDOW {
            (window, lines) = (Instant::now(), 0);
        }
        if at_start && lines < LINES_PER_WINDOW_MAX {
            let line = String::from_utf8_lossy(&piece);
            let line = if whole { env.strike(&line) } else { env.strike_cut(line.trim_end_matches('\u{fffd}')) };
            log(line.replace(char::is_control, " ").trim_end());
            lines += 1;
            if lines == LINES_PER_WINDOW_MAX {
                log("(further lines are left out for up to a minute)");
            }
        }
        at_start = whole;
        piece.clear();
    }
}
