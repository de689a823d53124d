//! One `wardroom up` process. Dropping it is kill -9.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::JoinHandle;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};

use crate::api::{Door, ROOT_KEY};

pub(crate) struct Process {
    child: Child,
    logger: Option<JoinHandle<io::Result<u64>>>,
}

impl Process {
    /// Starts a node, and appends what it says to `log`. `plant` names a bug for a debug build to have.
    pub(crate) fn start(
        door: &Door,
        data: &Path,
        flags: &[String],
        log: &Path,
        plant: Option<&str>,
    ) -> io::Result<Self> {
        let mut log = File::options().create(true).append(true).open(log)?;
        writeln!(log, "--- {} up {}", jiff::Timestamp::now(), flags.join(" "))?;
        let binary = std::env::var_os("WARDROOM_BIN").unwrap_or(env!("CARGO_BIN_EXE_wardroom").into());
        // With SIGXFSZ ignored, a write past the file-size limit fails as it would on a full disk.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh"]).arg(binary).arg("up");
        command.args(["--node", &door.name, "--listen", &door.address, "--data"]).arg(data).args(flags);
        command.env_clear().env("HOME", data.with_file_name("home")).env("HF_HUB_OFFLINE", "1");
        command.env("WARDROOM_ROOT_KEY", ROOT_KEY).env("WARDROOM_CLUSTER_SECRET", "the-secret-of-the-fault-test");
        command.envs(plant.map(|plant| ("WARDROOM_PLANT", plant)));
        command.envs(std::env::var_os("WARDROOM_LOG").map(|filter| ("WARDROOM_LOG", filter)));
        // The log goes through a pipe, so that the limit does not apply to it.
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let logger = child.stderr.take().map(|mut said| std::thread::spawn(move || io::copy(&mut said, &mut log)));
        Ok(Self { child, logger })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// How it ended, if it has. Its id may then be another's, so drop it.
    pub(crate) fn exit(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    pub(crate) fn signal(&self, signal: Signal) -> io::Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// Makes every further write to a file fail.
    pub(crate) fn forbid_writes(&self) -> io::Result<()> {
        let nothing = Rlimit { current: Some(0), maximum: Some(0) };
        Ok(prlimit(Some(Pid::from_child(&self.child)), Resource::Fsize, nothing).map(drop)?)
    }

    /// Whether SIGSTOP has reached every thread. One that is in a sync finishes that first.
    pub(crate) fn is_frozen(&self) -> io::Result<bool> {
        let stopped = |thread: std::fs::DirEntry| {
            let status = std::fs::read_to_string(thread.path().join("status"));
            status.is_ok_and(|status| status.contains("State:\tT"))
        };
        Ok(std::fs::read_dir(format!("/proc/{}/task", self.pid()))?.flatten().all(stopped))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.logger.take().map(JoinHandle::join);
    }
}
