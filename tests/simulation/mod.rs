//! The real engine, twice over, with events, replies and handlers that go astray.
//! docs/reliability.md says what it shows.

mod agreement;
mod behaviour;
mod clock;
mod consent;
mod crashes;
mod expiry;
mod memory;
mod seams;
mod seeds;
mod specs;
mod transfers;
#[cfg(feature = "sandbox")]
mod wire;
mod witness;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

/// Runs each case on one of `threads`, and fails with the numbers of those that failed.
fn each_of(cases: std::ops::Range<u64>, threads: usize, noun: &str, run: impl Fn(u64) + Sync) {
    let (cases, failed) = (Mutex::new(cases), Mutex::new(Vec::new()));
    let goes_on = || {
        std::env::var_os("KEELWAY_TEST_STOP_EARLY").is_none() || failed.lock().unwrap().is_empty()
    };
    let next = || cases.lock().unwrap().next().filter(|_| goes_on());
    std::thread::scope(|scope| {
        for _ in 0..threads {
            let work = || {
                while let Some(case) = next() {
                    if catch_unwind(AssertUnwindSafe(|| run(case))).is_err() {
                        println!("{noun} {case} failed");
                        failed.lock().unwrap().push(case);
                    }
                }
            };
            roomy_thread().spawn_scoped(scope, work).unwrap();
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "failed at {noun} {failed:?}");
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A whole story is one future, and a debug build moves it about on the stack.
fn roomy_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(64 << 20)
}
