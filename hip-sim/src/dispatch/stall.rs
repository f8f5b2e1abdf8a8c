//! Keeps time for the detection of deadlocks that span blocks or kernels.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::device;

/// How often a block that keeps running is examined.
const INTERVAL: Duration = Duration::from_millis(200);

/// How long the whole GPU may do nothing but poll its own memory. The host could still end that
/// with a copy on another stream, so no time proves a deadlock.
const MAX_STALL: Duration = Duration::from_secs(10);

/// When any block last started, or was found to be doing something.
static LAST_PROGRESS: AtomicU64 = AtomicU64::new(0);

pub struct Watch {
    last_examined: u64,
}

impl Watch {
    pub fn new() -> Self {
        let now = device::now();
        LAST_PROGRESS.store(now, Ordering::Relaxed);
        Self { last_examined: now }
    }

    pub fn is_due(&self) -> bool {
        Duration::from_nanos(device::now() - self.last_examined) > INTERVAL
    }

    /// Notes what an examination found. Returns how long the GPU has stalled, if that is too long.
    pub fn record(&mut self, is_stuck: bool) -> Option<Duration> {
        self.last_examined = device::now();
        if !is_stuck {
            LAST_PROGRESS.store(self.last_examined, Ordering::Relaxed);
        }
        let since = LAST_PROGRESS.load(Ordering::Relaxed);
        let stalled = Duration::from_nanos(self.last_examined.saturating_sub(since));
        (stalled > MAX_STALL).then_some(stalled)
    }
}
