//! Keeps time for the detection of deadlocks that span blocks or kernels.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// How often a block that keeps running is examined.
const INTERVAL: Duration = Duration::from_millis(200);

/// How long the whole GPU may do nothing but poll its own memory. The host could still end that
/// with a copy on another stream, so no time proves a deadlock.
const MAX_STALL: Duration = Duration::from_secs(10);

/// How often any block has started, or was found to be doing something.
static PROGRESS: AtomicU64 = AtomicU64::new(0);

pub struct Watch {
    last_examined: Instant,
    /// What [`PROGRESS`] was then.
    progress: u64,
    stalled: Duration,
}

impl Watch {
    pub fn new() -> Self {
        Self {
            last_examined: Instant::now(),
            progress: PROGRESS.fetch_add(1, Ordering::Relaxed) + 1,
            stalled: Duration::ZERO,
        }
    }

    pub fn is_due(&self) -> bool {
        self.last_examined.elapsed() > INTERVAL
    }

    /// Notes what an examination found. Returns how long the GPU has stalled, if that is too long.
    pub fn record(&mut self, is_stuck: bool) -> Option<Duration> {
        let made = u64::from(!is_stuck);
        let progress = PROGRESS.fetch_add(made, Ordering::Relaxed) + made;
        // Time in which the process was suspended, by Ctrl-Z or a debugger, does not count.
        let passed = self.last_examined.elapsed().min(2 * INTERVAL);
        self.stalled = match progress == self.progress {
            true => self.stalled + passed,
            false => Duration::ZERO,
        };
        (self.last_examined, self.progress) = (Instant::now(), progress);
        (self.stalled > MAX_STALL).then_some(self.stalled)
    }
}
