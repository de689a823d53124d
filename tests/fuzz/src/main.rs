//! The fuzzer. `tests/fuzz/run` builds and starts it.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<wardroom_fuzz::Target> = LazyLock::new(|| {
    let name = std::env::var("WARDROOM_FUZZ").unwrap_or_default();
    wardroom_fuzz::TARGETS.iter().find(|it| it.0 == name).expect("WARDROOM_FUZZ names no target").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    TARGET(bytes);
});
