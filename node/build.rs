//! A release build holds the console's files, so it is made again when one is added or removed.

fn main() {
    let watched = if std::env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some() { "build.rs" } else { "console" };
    println!("cargo::rerun-if-changed={watched}");
}
