//! What helps with typing: completions for shells, and the network file's schema for editors.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use super::Cli;
use super::output::Output;

#[derive(Args)]
pub(super) struct Completions {
    /// The shell that will read it
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self, out: Output) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "wardroom", &mut script);
        let script = String::from_utf8(script)?;
        out.show(&json!({ "shell": self.shell.to_string(), "script": script }), || script.trim_end().into());
        Ok(())
    }
}

pub(super) fn schema() -> anyhow::Result<()> {
    Output { json: false }.piece(wardroom_space::FILE_SCHEMA);
    Ok(())
}
