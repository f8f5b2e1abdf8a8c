//! A block that is running: its waves take turns, and meet at its barrier.

use super::code::Code;
use super::interpret;
use super::kernel::Kernel;
use super::stall::Watch;
use crate::execute::{Block, Cause, Fault, Stop, Traffic, Wave};
use crate::report;

/// The instructions that a wave runs before the next has its turn. Waves may wait for each other.
const TURN: u32 = 2000;

/// The most instructions in a loop that is recognised as waiting.
const MAX_LOOP: u32 = 4000;

/// The size of a barrier instruction.
const BARRIER_SIZE: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    AtBarrier,
    Ended,
}

/// How a block's time slice came to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Finished,
    /// It has used up its instructions.
    Busy,
    /// It is waiting for another block or for the host.
    Asleep,
}

pub struct Group<'a> {
    kernel: &'a Kernel<'a>,
    id: [u32; 3],
    block: Box<Block>,
    waves: Vec<(Wave, State)>,
    watch: Watch,
}

impl<'a> Group<'a> {
    /// A group that is ready for [`Self::start`], any number of times.
    pub fn new(kernel: &'a Kernel<'a>) -> Self {
        Self {
            kernel,
            id: [0; 3],
            block: Box::new(Block::new(kernel.lds_size())),
            waves: Vec::new(),
            watch: Watch::new(),
        }
    }

    /// Becomes the block with this index in the grid.
    pub fn start(&mut self, index: u64) {
        let kernel = self.kernel;
        self.id = kernel.block_id(index);
        self.block.reset();
        self.watch = Watch::new();
        let count = kernel.wave_count(self.id);
        self.waves
            .resize_with(count, || (kernel.new_wave(), State::Running));
        for (index, (wave, state)) in self.waves.iter_mut().enumerate() {
            kernel.start(wave, self.id, index);
            *state = State::Running;
        }
    }

    /// Runs about as many instructions as `budget` has, and takes them from it.
    pub fn run(&mut self, code: &mut Code, budget: &mut u32) -> Progress {
        loop {
            let mut is_awake = false;
            for index in 0..self.waves.len() {
                if self.waves[index].1 == State::Running {
                    let mut turn = TURN;
                    is_awake |= self.run_wave(index, code, &mut turn);
                    *budget = budget.saturating_sub(TURN - turn);
                }
            }
            is_awake |= self.open_barrier();
            if self.in_state(State::Running).next().is_none() {
                let waiting = self.in_state(State::AtBarrier).next();
                return match waiting {
                    Some(index) => self.fail_at_barrier(index, Cause::Deadlock, code),
                    None => Progress::Finished,
                };
            }
            if *budget == 0 || !is_awake {
                self.check_for_deadlock(code);
                return if is_awake {
                    Progress::Busy
                } else {
                    Progress::Asleep
                };
            }
        }
    }

    fn in_state(&self, wanted: State) -> impl Iterator<Item = usize> {
        (0..self.waves.len()).filter(move |index| self.waves[*index].1 == wanted)
    }

    /// Returns whether the wave is still awake.
    fn run_wave(&mut self, index: usize, code: &mut Code, budget: &mut u32) -> bool {
        let (wave, state) = &mut self.waves[index];
        match interpret::run(wave, &mut self.block, code, budget) {
            Ok(()) => {}
            Err(Stop::Sleep) => return false,
            Err(Stop::Barrier) => *state = State::AtBarrier,
            Err(Stop::End) => *state = State::Ended,
            Err(Stop::Fault(fault)) => self.fail(index, &fault, code),
        }
        true
    }

    /// Lets waves go on once all have arrived, and returns whether any did. As in hardware, waves
    /// that have ended do not count.
    fn open_barrier(&mut self) -> bool {
        let live = self
            .waves
            .iter()
            .filter(|(_, state)| *state != State::Ended);
        let completed = live.map(|(wave, _)| wave.barrier_signals).min();
        let mut has_opened = false;
        for (wave, state) in &mut self.waves {
            if *state == State::AtBarrier && Some(wave.barrier_waits) <= completed {
                (*state, has_opened) = (State::Running, true);
            }
        }
        has_opened
    }

    /// Fails if some waves wait at the barrier for others that only poll memory which nothing is
    /// going to change. The host may yet write to its own memory at any time.
    fn check_for_deadlock(&mut self, code: &mut Code) {
        if !self.watch.is_due() {
            return;
        }
        self.block.traffic = Traffic::default();
        let running: Vec<usize> = self.in_state(State::Running).collect();
        let repeats = running.into_iter().all(|index| self.repeats(index, code));
        let traffic = self.block.traffic;
        let is_stuck = repeats && !traffic.has_written && !traffic.has_read_host;
        let stalled = self.watch.record(is_stuck);
        let waiting = self.in_state(State::AtBarrier).next().filter(|_| is_stuck);
        match (waiting, stalled) {
            (Some(index), _) if !traffic.has_read_vram => {
                self.fail_at_barrier(index, Cause::Deadlock, code)
            }
            (Some(index), Some(time)) => self.fail_at_barrier(index, Cause::Stalled(time), code),
            _ => {}
        }
    }

    /// Runs a wave on, and returns whether it comes back to exactly the state that it is in now.
    fn repeats(&mut self, index: usize, code: &mut Code) -> bool {
        let start = self.waves[index].0.clone();
        for _ in 0..MAX_LOOP {
            self.run_wave(index, code, &mut 1);
            let (wave, state) = &self.waves[index];
            if *state != State::Running || self.block.traffic.has_written {
                return false;
            }
            if *wave == start {
                return true;
            }
        }
        false
    }

    fn fail_at_barrier(&mut self, index: usize, cause: Cause, code: &mut Code) -> ! {
        self.waves[index].0.pc -= BARRIER_SIZE;
        self.fail(index, &Fault { lane: None, cause }, code)
    }

    fn fail(&self, index: usize, fault: &Fault, code: &mut Code) -> ! {
        let wave = &self.waves[index].0;
        let instruction = code.page(wave.pc).and_then(|page| page.at(wave.pc));
        let mut lane = fault.lane.unwrap_or(wave.first_lane());
        if let Some(call) = wave
            .calls
            .last()
            .filter(|call| (call.lanes >> lane) & 1 == 0)
        {
            lane = call.lanes.trailing_zeros() as usize % 64;
        }
        let place = report::Place {
            entry: self.kernel.entry,
            block: self.id,
            thread: self.kernel.thread_id(self.id, index, lane),
            pc: wave.pc,
            mnemonic: instruction.and_then(|instruction| instruction.mnemonic),
            return_addresses: wave.calls.iter().map(|call| call.return_address).collect(),
        };
        report::fault(&fault.cause, &place)
    }
}
