//! Runs a kernel: hands its blocks out, in order, to a thread for each core.

mod code;
mod group;
mod interpret;
mod kernel;
mod stall;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use code::Code;
use group::{Group, Progress};
use kernel::Kernel;
pub use kernel::{DispatchPacket, Launch};

use crate::device::{COMPUTE_UNITS, MAX_WAVES_PER_UNIT};
use crate::execute::{self, Stop};
use crate::report;

/// The instructions that a launch runs alone, since starting threads would slow a short one.
const SOLO_INSTRUCTIONS: u32 = 5000;

/// The instructions that a thread spreads over its blocks, in one round of turns.
const SLICE: u32 = 500_000;

/// Returns when the kernel has ended or was cancelled. A fault ends the process.
pub fn run(launch: &Launch) {
    static CORES: LazyLock<u64> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, |n| n.get() as u64));

    let refuse =
        |reason: &dyn std::fmt::Display| report::refusal(reason, launch.packet.kernel_object);
    let kernel = Kernel::new(launch).unwrap_or_else(|reason| refuse(&reason));
    if let Err(Stop::Fault(fault)) = execute::check_mode(kernel.mode()) {
        refuse(&fault.cause);
    }
    let next_block = AtomicU64::new(0);
    let mut first = Worker::new(&kernel, &next_block);
    let mut solo = SOLO_INSTRUCTIONS;
    while solo > 0 && first.take_turn(&mut solo) == Some(Progress::Finished) {}

    let waiting = kernel
        .block_count()
        .saturating_sub(next_block.load(Ordering::Relaxed));
    thread::scope(|scope| {
        for _ in 0..waiting.min(*CORES - 1) {
            // If no thread can be had, the others do its share.
            let builder = thread::Builder::new().name("hip-sim worker".to_owned());
            let _ = builder.spawn_scoped(scope, || Worker::new(&kernel, &next_block).finish());
        }
        first.finish();
    });
}

/// One thread's share of a launch.
///
/// It runs one block at a time, as long as blocks end. A block that does not may be waiting for
/// another, so more are let in beside it, up to as many as the GPU claims to hold at once.
struct Worker<'a> {
    kernel: &'a Kernel<'a>,
    next_block: &'a AtomicU64,
    code: Code,
    /// The blocks that have started, with the next to run first.
    resident: std::collections::VecDeque<Group<'a>>,
    /// A block that has ended, whose memory serves the next.
    spare: Option<Group<'a>>,
    /// The turns since a block last ended or started.
    idle_turns: usize,
}

impl<'a> Worker<'a> {
    fn new(kernel: &'a Kernel<'a>, next_block: &'a AtomicU64) -> Self {
        Self {
            kernel,
            next_block,
            code: Code::default(),
            resident: Default::default(),
            spare: None,
            idle_turns: 0,
        }
    }

    fn finish(mut self) {
        while !self.kernel.launch.is_cancelled.load(Ordering::Relaxed) {
            let mut budget = SLICE / self.resident.len().max(1) as u32;
            match self.take_turn(&mut budget) {
                None => return,
                Some(Progress::Asleep) => thread::yield_now(),
                Some(Progress::Busy | Progress::Finished) => {}
            }
        }
    }

    /// Runs one block for a while. Returns `None` when there is none left.
    fn take_turn(&mut self, budget: &mut u32) -> Option<Progress> {
        // One round without an end is normal for long blocks, and the first is a short one. After
        // two, the blocks double, so that a grid that waits for all of itself soon runs.
        if self.idle_turns >= 2 * self.resident.len() {
            (0..self.resident.len().max(1)).for_each(|_| self.admit());
        }
        let mut group = self.resident.pop_front()?;
        let progress = group.run(&mut self.code, budget);
        if progress == Progress::Finished {
            (self.spare, self.idle_turns) = (Some(group), 0);
        } else {
            self.resident.push_back(group);
            self.idle_turns += 1;
        }
        Some(progress)
    }

    fn admit(&mut self) {
        // HIP's occupancy counts up to twice as many waves as the driver reports.
        const MAX_WAVES: usize = 2 * (COMPUTE_UNITS * MAX_WAVES_PER_UNIT) as usize;
        if self.resident.len() * self.kernel.wave_count([0; 3]) >= MAX_WAVES {
            return;
        }
        let index = self.next_block.fetch_add(1, Ordering::Relaxed);
        if index < self.kernel.block_count() {
            let mut group = self.spare.take().unwrap_or_else(|| Group::new(self.kernel));
            group.start(index);
            self.resident.push_front(group);
            self.idle_turns = 0;
        }
    }
}
