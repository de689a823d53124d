//! The `wardroom` binary: a node, and the command line that talks to one.
//!
//! `service` holds what can be asked of a node and who may ask it. `gateway` is HTTP over that, `host` is the process
//! around both, `telemetry` is where its spans and log go, and `cli` is a client like any other.

mod cli;
mod gateway;
mod host;
mod service;
mod telemetry;

use std::process::ExitCode;

/// The system's allocator is slow to free what another thread made, which costs a busy node a tenth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // SAFETY: no thread has been started.
    #[allow(unsafe_code, reason = "only now can the environment be changed")]
    unsafe {
        telemetry::forget_empty_variables();
    }
    let cli = cli::Cli::read();
    let result = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let result = runtime.block_on(cli.run());
        // A blocked read of the terminal, or a model still loading, must not keep the process alive.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            telemetry::log::last_words(&error);
            ExitCode::FAILURE
        }
    }
}
