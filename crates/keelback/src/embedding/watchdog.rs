//! The one thread that tells interpreters when their time is up. It starts on first use, and sleeps while none runs.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use keelback_core::Interrupt;

use super::shared::{Shared, lock};

const TICK: Duration = Duration::from_millis(4);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
static WATCHED: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());
static IS_ASLEEP: AtomicBool = AtomicBool::new(false);
static WATCHDOG: LazyLock<Thread> = LazyLock::new(|| {
    let started = thread::Builder::new().name("keelback watchdog".into()).spawn(watch);
    started.expect("a time limit needs a thread").thread().clone()
});

/// One interpreter's deadline. Setting it makes no system call while the watchdog is awake.
#[derive(Default)]
pub struct Alarm {
    /// Nanoseconds since `EPOCH`, or zero.
    due: AtomicU64,
    is_watched: AtomicBool,
}

fn since_epoch(moment: Instant) -> u64 {
    moment.saturating_duration_since(*EPOCH).as_nanos().try_into().unwrap_or(u64::MAX).max(1)
}

impl Alarm {
    pub fn set(&self, owner: &Arc<Shared>, deadline: Instant) {
        if !self.is_watched.load(Relaxed) {
            keelback_meter::uncharged(|| {
                LazyLock::force(&WATCHDOG);
                lock(&WATCHED).push(Arc::downgrade(owner));
            });
            self.is_watched.store(true, Relaxed);
        }
        self.due.store(since_epoch(deadline), SeqCst);
        if IS_ASLEEP.load(SeqCst) {
            WATCHDOG.unpark();
        }
    }

    #[inline(always)]
    pub fn cancel(&self) {
        self.due.store(0, Relaxed);
    }
}

/// Interrupts those that are late, and tells whether any is running.
fn look_around() -> bool {
    let (now, mut is_needed) = (since_epoch(Instant::now()), false);
    lock(&WATCHED).retain(|shared| {
        let Some(shared) = shared.upgrade() else { return false };
        let due = shared.alarm.due.load(SeqCst);
        if (1..=now).contains(&due) {
            shared.interrupt(Interrupt::CLOCK);
        }
        is_needed |= due != 0;
        true
    });
    is_needed
}

fn watch() {
    loop {
        thread::sleep(TICK);
        IS_ASLEEP.store(true, SeqCst);
        if !look_around() {
            thread::park();
        }
        IS_ASLEEP.store(false, SeqCst);
    }
}
