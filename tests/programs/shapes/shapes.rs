// A main thread with a known stack, gated as gate.h describes.
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{fs, thread, time::Duration};

static HOT: AtomicBool = AtomicBool::new(false);
static DONE: AtomicBool = AtomicBool::new(false);
// Counting after each call keeps it from becoming a tail call.
static RETURNS: AtomicUsize = AtomicUsize::new(0);

extern "C" {
    fn clock() -> i64;
}

mod work {
    use super::*;

    #[inline(never)]
    pub fn spin() {
        HOT.store(true, SeqCst);
        while !DONE.load(SeqCst) {}
    }

    #[inline(never)]
    pub fn middle() {
        spin();
        RETURNS.fetch_add(1, SeqCst);
    }
}

fn watch() {
    while !HOT.load(SeqCst) {
        thread::sleep(Duration::from_millis(1));
    }
    fs::write("/proc/self/comm", "rust").unwrap();
    let end = unsafe { clock() } + 250_000;
    while unsafe { clock() } < end {
        thread::sleep(Duration::from_millis(10));
    }
    fs::write("/proc/self/comm", "ungated").unwrap();
    DONE.store(true, SeqCst);
}

#[inline(never)]
fn main() {
    let watcher = thread::spawn(watch);
    work::middle();
    watcher.join().unwrap();
}
