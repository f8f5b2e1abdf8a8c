//! Round trips between the CPU and one kernel that keeps running, through coherent host memory.
//!
//! Each side writes a payload with plain stores and then publishes the round's number with a
//! release store. The other side waits for that number with acquire loads, and only then reads.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{array, fmt, hint, mem, ptr};

use crate::gpu;

// These mirror include/mailbox.h.
const WORDS: usize = 16;
const HANG_UP: u32 = u32::MAX;

#[repr(C, align(128))]
struct CacheLine<T>(T);

#[repr(C)]
struct Slot {
    round: CacheLine<AtomicU32>,
    payload: CacheLine<UnsafeCell<[u32; WORDS]>>,
}

#[repr(C)]
struct Mailbox {
    request: Slot,
    reply: Slot,
    outcome: UnsafeCell<Outcome>,
}

/// What the kernel saw.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Outcome {
    /// The rounds that it answered.
    pub answered: u32,
    /// The requests whose payload was not that of their round.
    pub stale_payloads: u32,
    /// Not zero if it ended because no request came.
    pub timed_out: u32,
}

unsafe extern "C" {
    safe fn signal_start(mailbox: &mut *mut Mailbox, poll_limit: u64) -> c_int;
    fn signal_finish(mailbox: *mut Mailbox, outcome: &mut Outcome) -> c_int;
    safe fn signal_launch_and_wait() -> c_int;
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
    pub fn open(poll_limit: u64) -> Result<Self, gpu::Error> {
        let mut mailbox = ptr::null_mut();
        gpu::check(signal_start(&mut mailbox, poll_limit))?;
        Ok(Self {
            mailbox,
            round: 0,
            pending: false,
        })
    }

    /// Sends a request and checks the reply. After a timeout, it waits for the same reply again.
    pub fn round_trip(&mut self, timeout: Duration) -> Result<(), RoundError> {
        let round = self.round + 1;
        let words: [u32; WORDS] = array::from_fn(|index| request_word(round, index as u32));
        // SAFETY: the mailbox lives until `finish`.
        let Mailbox { request, reply, .. } = unsafe { &*self.mailbox };
        if !mem::replace(&mut self.pending, true) {
            // SAFETY: the kernel has answered the last request and not yet heard of this one.
            unsafe { request.payload.0.get().write(words) };
            request.round.0.store(round, Ordering::Release);
        }

        let start = Instant::now();
        while reply.round.0.load(Ordering::Acquire) != round {
            if start.elapsed() > timeout {
                return Err(RoundError::TimedOut(round));
            }
            hint::spin_loop();
        }
        (self.round, self.pending) = (round, false);

        // SAFETY: the kernel has published this reply, and writes no other until the next request.
        let answer = unsafe { reply.payload.0.get().read() };
        if answer == words.map(|word| !word) {
            Ok(())
        } else {
            Err(RoundError::StalePayload(round))
        }
    }

    /// Ends the kernel and returns its side of the story.
    pub fn close(self) -> Result<Outcome, gpu::Error> {
        mem::ManuallyDrop::new(self).finish()
    }

    fn finish(&mut self) -> Result<Outcome, gpu::Error> {
        let mut outcome = Outcome::default();
        // SAFETY: only one of `close` and `drop` gets here, and nothing uses the mailbox afterwards.
        unsafe {
            (*self.mailbox)
                .request
                .round
                .0
                .store(HANG_UP, Ordering::Release);
            gpu::check(signal_finish(self.mailbox, &mut outcome))?;
        }
        Ok(outcome)
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // Whoever wants the outcome, or an error, calls `close`.
        let _ = self.finish();
    }
}

/// The usual way to hear from the GPU: launches an empty kernel and waits for it.
pub fn launch_and_wait() -> Result<(), gpu::Error> {
    gpu::check(signal_launch_and_wait())
}

/// Every word differs from the same word of any other round.
fn request_word(round: u32, index: u32) -> u32 {
    round.wrapping_mul(0x9e37_79b1).wrapping_add(index)
}
