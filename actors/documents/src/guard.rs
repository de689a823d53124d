//! Keeps a parser's panic from ending the program, or from reaching the user as a backtrace.

use std::sync::Once;
use std::{panic, thread};

const THREAD: &str = "document reader";
/// Parsers recurse as deep as a file nests, and an overflow cannot be caught.
const STACK_BYTES: usize = 64 << 20;

pub(crate) fn contained<T: Send>(read: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if thread::current().name() != Some(THREAD) {
                report(panic);
            }
        }));
    });
    thread::scope(|scope| {
        let reader = thread::Builder::new().name(THREAD.into()).stack_size(STACK_BYTES).spawn_scoped(scope, read);
        reader.map_err(|error| format!("it cannot be read: {error}"))?.join().unwrap_or_else(|panic| {
            let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let cause = cause.and_then(|cause| cause.lines().next()).unwrap_or("no cause given");
            Err(format!("its reader failed ({cause}), so it may be damaged; open it and save a new copy"))
        })
    })
}
