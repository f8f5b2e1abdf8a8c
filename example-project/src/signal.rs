//! Round trips between the CPU and one kernel that keeps running, through coherent host memory.
//!
//! Each side writes a payload with plain stores and then publishes the round's number with a
//! release store. The other side waits for that number with acquire loads, and only then reads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{array, fmt, hint, mem, ptr};

use hip_launch::{Device, Error, Launch};

pub use crate::kernels::Outcome;
use crate::kernels::{self, Mailbox, Slot};

/// As `kHangUp` in include/mailbox.h.
const HANG_UP: u32 = u32::MAX;

// kernels/signal/memory.hip
unsafe extern "C" {
    safe fn mailbox_allocate(on_device: &mut *mut Mailbox) -> *mut Mailbox;
    fn mailbox_free(mailbox: *mut Mailbox);
}

/// Why a round trip failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoundError {
    /// No reply came in this round.
    TimedOut(u32),
    /// This round's reply was not the complement of its request.
    StalePayload(u32),
}

impl fmt::Display for RoundError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TimedOut(round) => write!(f, "the GPU did not answer round {round} in time"),
            Self::StalePayload(round) => write!(f, "the payload of round {round} was stale"),
        }
    }
}

impl std::error::Error for RoundError {}

/// A running kernel. It ends when this is closed or dropped.
pub struct Channel {
    mailbox: *mut Mailbox,
    /// The last round that the kernel has answered.
    round: u32,
    /// Whether the kernel may still be reading the next one.
    pending: bool,
}

impl Channel {
    /// Starts the kernel. It gives up once it has read the flag `poll_limit` times in vain.
    pub fn open(poll_limit: u64) -> Result<Self, Box<dyn std::error::Error>> {
        let mut on_device = ptr::null_mut();
        let mailbox = mailbox_allocate(&mut on_device);
        if mailbox.is_null() {
            return Err("the runtime has no coherent host memory".into());
        }
        // SAFETY: the mailbox is new, and lives until `finish` has waited for the kernel.
        unsafe {
            mailbox.write(Mailbox::default());
            kernels::answer_requests(Launch::new(1, 1), on_device, poll_limit)
                .inspect_err(|_| mailbox_free(mailbox))?;
        }
        Ok(Self {
            mailbox,
            round: 0,
            pending: false,
        })
    }

    /// Sends a request and checks the reply. After a timeout, it waits for the same reply again.
    pub fn round_trip(&mut self, timeout: Duration) -> Result<(), RoundError> {
        let round = self.round + 1;
        let words = array::from_fn(|index| request_word(round, index as u32));
        // SAFETY: the mailbox lives until `finish`.
        let (request, reply) = unsafe {
            (
                &raw mut (*self.mailbox).request,
                &raw mut (*self.mailbox).reply,
            )
        };
        if !mem::replace(&mut self.pending, true) {
            // SAFETY: the kernel has answered the last request and not yet heard of this one.
            unsafe { (*request).payload = words };
            self.flag(request).store(round, Ordering::Release);
        }

        let start = Instant::now();
        while self.flag(reply).load(Ordering::Acquire) != round {
            if start.elapsed() > timeout {
                return Err(RoundError::TimedOut(round));
            }
            hint::spin_loop();
        }
        (self.round, self.pending) = (round, false);

        // SAFETY: the kernel has published this reply, and writes no other until the next request.
        let answer = unsafe { (*reply).payload };
        if answer == words.map(|word| !word) {
            Ok(())
        } else {
            Err(RoundError::StalePayload(round))
        }
    }

    /// Ends the kernel and returns its side of the story.
    pub fn close(self) -> Result<Outcome, Error> {
        mem::ManuallyDrop::new(self).finish()
    }

    fn finish(&mut self) -> Result<Outcome, Error> {
        // SAFETY: only one of `close` and `drop` gets here, and nothing uses the mailbox afterwards.
        unsafe {
            let request = &raw mut (*self.mailbox).request;
            self.flag(request).store(HANG_UP, Ordering::Release);
            Device::current()?.synchronize()?;
            let outcome = (*self.mailbox).outcome;
            mailbox_free(self.mailbox);
            Ok(outcome)
        }
    }

    /// Takes one of the mailbox's two slots.
    fn flag(&self, slot: *mut Slot) -> &AtomicU32 {
        // SAFETY: both sides use that field only atomically, and it lives as long as the channel.
        unsafe { AtomicU32::from_ptr(&raw mut (*slot).round) }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // Whoever wants the outcome, or an error, calls `close`.
        let _ = self.finish();
    }
}

/// The usual way to hear from the GPU: launches an empty kernel and waits for it.
pub fn launch_and_wait() -> Result<(), Error> {
    // SAFETY: it reaches no memory.
    unsafe { kernels::do_nothing(Launch::new(1, 1))? };
    Device::current()?.synchronize()
}

/// Every word differs from the same word of any other round.
fn request_word(round: u32, index: u32) -> u32 {
    round.wrapping_mul(0x9e37_79b1).wrapping_add(index)
}
