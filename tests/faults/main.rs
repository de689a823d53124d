//! The fault test: real nodes, concurrent clients, and a seeded schedule of things going wrong.
//!
//! A trial records every operation, and pure functions then hold that history to the cluster's promises. With no
//! arguments this makes one short trial with faults of every sort, and then shows that the checks notice doctored
//! histories and, in a debug build, bugs planted in the node. `--help` lists the longer runs.
//!
//! A seed fixes the faults, their order and their lengths. It cannot fix how the processes interleave.

/// Declares modules that need `/proc`, signals and mounts.
macro_rules! on_linux {
    ($($module:ident),*) => { $(#[cfg(target_os = "linux")] mod $module;)* };
}

on_linux!(aimed, api, audit, check, clients, cluster, disk, doctor, faults, history, net, power_cut, process);
on_linux!(suite, trial, world);

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    suite::main()
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("The fault test runs only on Linux, so nothing was tested.");
}
