//! The command line. Results go to standard output; warnings, progress and errors to standard error.

mod backup;
mod batch;
mod bench;
mod board;
mod captain;
mod client;
mod cluster;
mod communities;
mod console;
mod conversation;
mod demo;
mod doctor;
mod edge;
mod editors;
mod eval;
mod events;
mod key;
mod knowledge;
mod live;
mod mcp;
mod memory;
mod network;
mod output;
mod peers;
mod replay;
mod schedules;
mod serve;
mod simulate;
mod talk;
mod task;
mod trace;
mod usage;
mod versions;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::output::Output;

/// An operating system for AI agents: a request lands in the right room before any model speaks.
#[derive(Parser)]
#[command(name = "wardroom", version, after_help = AFTER_HELP)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print only JSON on standard output
    #[arg(long, global = true)]
    json: bool,
}

const AFTER_HELP: &str = "Commands find a node through WARDROOM_URL and WARDROOM_KEY, else the local node and its key.\n\
                          Start with `wardroom demo`.";

#[derive(Subcommand)]
enum Command {
    /// Start a node with a built-in example, show it working, and keep serving
    Demo(demo::Demo),
    /// Run a node
    Up(serve::Up),
    /// Print a link that signs a browser in to the console, once
    Console,
    /// Write a starter network file
    Init(network::Init),
    /// Validate a network file, its maps and its documents, with no node
    Check(network::Check),
    /// Make a network match its file
    Apply(network::Apply),
    /// Print a network as one self-contained file
    Export(network::Export),
    /// List a network's versions, with who made each and when
    History(versions::History),
    /// Make a network as it was at an earlier version
    Rollback(versions::Rollback),
    /// Show where a request would land, and why
    Route(talk::Route),
    /// Find communities by name or by nearness
    Communities(communities::Communities),
    /// Ask one question
    Ask(talk::Ask),
    /// Hold a conversation
    Chat(talk::Chat),
    /// List conversations, take one over, reply in it, or move it
    #[command(subcommand)]
    Conversation(conversation::Conversation),
    /// Tell the Captain what you want, and it makes the cards
    Captain(captain::Captain),
    /// Make, follow and decide on tasks
    #[command(subcommand)]
    Task(task::Task),
    /// Show the cards by state, with what waits for you first
    Board(board::Board),
    /// Run one task for each row of a CSV or JSON Lines file
    Batch(batch::Batch),
    /// Run regression cases against a network's agents
    Eval(eval::Eval),
    /// List and delete what agents remember
    #[command(subcommand)]
    Memory(memory::Memory),
    /// Show a network's schedules, and when each fires next
    Schedules(schedules::Schedules),
    /// Show a network's tokens, cost and budgets
    Usage(usage::Usage),
    /// Show a network's events
    Events(events::Events),
    /// Show who is in a place, or near a point
    Who(live::Who),
    /// Set or show the signals that live agents sense
    Signal(live::Signal),
    /// Send the positions of GPX tracks, or of made-up walkers
    Simulate(simulate::Simulate),
    /// Run live agents' recorded ticks again, or see how another file would have acted
    Replay(replay::Command),
    /// Add, list, search and remove what rooms know
    #[command(subcommand)]
    Knowledge(knowledge::Knowledge),
    /// Serve MCP on standard input and output, for a desktop client
    Mcp(mcp::Mcp),
    /// Make, list and revoke API keys
    #[command(subcommand)]
    Key(key::Key),
    /// Show the nodes, and drain, remove or compare them
    #[command(subcommand)]
    Cluster(cluster::Cluster),
    /// Show a recent request's or task's spans, from every node
    Trace(trace::Trace),
    /// Look for the usual faults, and say how to mend each
    Doctor(doctor::Doctor),
    /// Exit with 0 if the node answers; needs no key
    Health(doctor::Health),
    /// Measure how many durable tasks a cluster finishes a second, and how soon
    Bench(bench::Bench),
    /// Save all of a running cluster's state in a file
    Backup(backup::Backup),
    /// Make a new cluster of one from a backup, with no node running
    Restore(backup::Restore),
    /// Manage the embedded models
    #[command(subcommand)]
    Model(serve::Model),
    /// Print the network file's JSON Schema, for editors
    Schema,
    /// Print a script that completes commands and flags in a shell
    Completions(editors::Completions),
}

/// Makes a variable that is empty count as unset, since that is how Compose and Helm leave those with no value.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |name| std::env::var_os(name).is_some_and(|value| value.is_empty());
    let command = command
        .mut_args(|arg| if arg.get_env().map(ToOwned::to_owned).is_some_and(is_empty) { arg.env(None) } else { arg });
    command.mut_subcommands(without_empty_variables)
}

impl Cli {
    /// Reads the process's arguments and variables, or exits with the reason that it cannot.
    pub(crate) fn read() -> Self {
        let given = without_empty_variables(Self::command()).get_matches();
        Self::from_arg_matches(&given).unwrap_or_else(|error| error.exit())
    }

    pub(crate) async fn run(self) -> anyhow::Result<()> {
        let out = Output { json: self.json };
        let result = match self.command {
            Command::Demo(demo) => demo.run(out).await,
            Command::Up(up) => up.run().await,
            Command::Console => console::run(out).await,
            Command::Init(init) => init.run(out),
            Command::Check(check) => check.run(out),
            Command::Apply(apply) => apply.run(out).await,
            Command::Export(export) => export.run(out).await,
            Command::History(history) => history.run(out).await,
            Command::Rollback(rollback) => rollback.run(out).await,
            Command::Route(route) => route.run(out).await,
            Command::Communities(communities) => communities.run(out).await,
            Command::Ask(ask) => ask.run(out).await,
            Command::Chat(chat) => chat.run(out).await,
            Command::Conversation(conversation) => conversation.run(out).await,
            Command::Captain(captain) => captain.run(out).await,
            Command::Task(task) => task.run(out).await,
            Command::Board(board) => board.run(out).await,
            Command::Batch(batch) => batch.run(out).await,
            Command::Eval(eval) => eval.run(out).await,
            Command::Memory(memory) => memory.run(out).await,
            Command::Schedules(schedules) => schedules.run(out).await,
            Command::Usage(usage) => usage.run(out).await,
            Command::Events(events) => events.run(out).await,
            Command::Who(who) => who.run(out).await,
            Command::Signal(signal) => signal.run(out).await,
            Command::Simulate(simulate) => simulate.run(out).await,
            Command::Replay(replay) => replay.run(out).await,
            Command::Knowledge(knowledge) => knowledge.run(out).await,
            Command::Mcp(mcp) => mcp.run().await,
            Command::Key(key) => key.run(out).await,
            Command::Cluster(cluster) => cluster.run(out).await,
            Command::Trace(trace) => trace.run(out).await,
            Command::Doctor(doctor) => doctor.run(out).await,
            Command::Health(health) => health.run(out).await,
            Command::Bench(bench) => bench.run(out).await,
            Command::Backup(backup) => backup.run(out).await,
            Command::Restore(restore) => restore.run(out),
            Command::Model(model) => model.run(out).await,
            Command::Schema => editors::schema(),
            Command::Completions(completions) => completions.run(out),
        };
        // An error may quote a model or a tool.
        result.map_err(|error| anyhow::Error::msg(output::printable(&format!("{error:#}"))))
    }
}
