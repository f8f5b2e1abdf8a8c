//! The state of one wave: 32 or 64 threads that run in step.

use std::cell::Cell;

use crate::decode::operand::{AGPR0, EXEC, SCC, Sgpr, Vgpr};

/// One vector register. A wave of 32 uses its first half.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Row(pub [u32; 64]);

/// Fills what hardware leaves undefined, so that code which relies on zeros shows it.
pub const POISON: u8 = 0xcd;
const POISON_WORD: u32 = u32::from_ne_bytes([POISON; 4]);

/// A stack up to this size is poisoned. A larger one is mostly never touched, so costs no memory.
const MAX_POISONED_STACK: u32 = 1024;

/// How many vector registers of each kind a kernel has asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub vgprs: u16,
    pub agprs: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Call {
    pub return_address: u64,
    /// The lanes that made it. A callee also turns others on, to save their registers.
    pub lanes: u64,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Wave {
    pub pc: u64,
    pub lanes: usize,
    pub sgprs: [u32; 256],
    /// The MODE register.
    pub mode: u32,
    /// Whether `s_set_gpr_idx_on` is in force.
    pub indexes_vgprs: bool,
    /// The calls that are under way, for reports.
    pub calls: Vec<Call>,
    /// How often it has arrived at the block's barrier, and how often it has begun to wait there.
    pub barrier_signals: u64,
    pub barrier_waits: u64,
    /// The round of the grid's barrier that it is waiting for.
    pub grid_barrier: Option<u64>,
    /// A register that it has used without having asked for it.
    pub overrun: Cell<Option<Vgpr>>,
    registers: Registers,
    /// The VGPRs, the AGPRs, and a last one that takes the place of any other.
    vgprs: Vec<Row>,
    stack_size: u32,
    stacks: Vec<u64>,
}

impl Wave {
    /// A wave that is ready for [`Self::reset`]. `stack_size` is for each thread.
    pub fn new(lanes: usize, registers: Registers, stack_size: u32) -> Self {
        let count = usize::from(registers.vgprs + registers.agprs) + 1;
        Self {
            pc: 0,
            lanes,
            sgprs: [0; 256],
            mode: 0,
            indexes_vgprs: false,
            calls: Vec::new(),
            barrier_signals: 0,
            barrier_waits: 0,
            grid_barrier: None,
            overrun: Cell::new(None),
            registers,
            vgprs: vec![Row([0; 64]); count],
            stack_size,
            stacks: vec![0; lanes * stack_stride(stack_size) / 8],
        }
    }

    /// Makes the wave start afresh at `pc`, with nothing defined.
    pub fn reset(&mut self, pc: u64, mode: u32) {
        (self.pc, self.mode, self.indexes_vgprs) = (pc, mode, false);
        (self.barrier_signals, self.barrier_waits) = (0, 0);
        self.calls.clear();
        self.sgprs[..usize::from(SCC)].fill(POISON_WORD);
        self.set_scc(false);
        for register in &mut self.vgprs {
            register.0[..self.lanes].fill(POISON_WORD);
        }
        if self.stack_size <= MAX_POISONED_STACK {
            self.stacks.fill(u64::from_ne_bytes([POISON; 8]));
        }
    }

    #[inline]
    pub fn sgpr(&self, register: Sgpr) -> u32 {
        self.sgprs[usize::from(register)]
    }

    #[inline]
    pub fn set_sgpr(&mut self, register: Sgpr, value: u32) {
        self.sgprs[usize::from(register)] = value;
    }

    /// A scalar register, with the next as its high half.
    #[inline]
    pub fn pair(&self, register: Sgpr) -> u64 {
        u64::from(self.sgpr(register)) | (u64::from(self.sgpr(register.wrapping_add(1))) << 32)
    }

    #[inline]
    pub fn set_pair(&mut self, register: Sgpr, value: u64) {
        self.set_sgpr(register, value as u32);
        self.set_sgpr(register.wrapping_add(1), (value >> 32) as u32);
    }

    /// The one or two registers that hold a bit for each lane.
    #[inline]
    pub fn mask(&self, register: Sgpr) -> u64 {
        self.pair(register) & (u64::MAX >> (64 - self.lanes))
    }

    #[inline]
    pub fn set_mask(&mut self, register: Sgpr, mask: u64) {
        match self.lanes {
            32 => self.set_sgpr(register, mask as u32),
            _ => self.set_pair(register, mask),
        }
    }

    /// The active lanes.
    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(EXEC)
    }

    /// The first active lane, or lane 0 if there is none.
    pub fn first_lane(&self) -> usize {
        self.exec().trailing_zeros() as usize % 64
    }

    #[inline]
    pub fn scc(&self) -> bool {
        self.sgpr(SCC) != 0
    }

    #[inline]
    pub fn set_scc(&mut self, value: bool) {
        self.set_sgpr(SCC, value.into());
    }

    /// Whether the kernel has asked for this register.
    #[inline]
    pub fn has(&self, register: Vgpr) -> bool {
        register < self.registers.vgprs || register.wrapping_sub(AGPR0) < self.registers.agprs
    }

    #[inline]
    fn index(&self, register: Vgpr) -> usize {
        match register < self.registers.vgprs {
            true => register.into(),
            false => self.index_beyond_vgprs(register),
        }
    }

    #[cold]
    fn index_beyond_vgprs(&self, register: Vgpr) -> usize {
        if self.has(register) {
            return usize::from(self.registers.vgprs + register - AGPR0);
        }
        self.overrun.set(Some(register));
        self.vgprs.len() - 1
    }

    /// A vector register, by lane.
    #[inline]
    pub fn vgpr(&self, register: Vgpr) -> &[u32; 64] {
        &self.vgprs[self.index(register)].0
    }

    #[inline]
    pub fn vgpr_mut(&mut self, register: Vgpr) -> &mut [u32; 64] {
        let index = self.index(register);
        &mut self.vgprs[index].0
    }

    /// The bytes of stack that each thread has.
    pub fn stack_size(&self) -> u32 {
        self.stack_size
    }

    /// The start of lane 0's stack, and the distance to the next lane's.
    pub fn stacks(&mut self) -> (*mut u8, usize) {
        (
            self.stacks.as_mut_ptr().cast(),
            stack_stride(self.stack_size),
        )
    }
}

/// An odd number of cache lines, so that the lanes' stacks do not all compete for one cache set.
fn stack_stride(size: u32) -> usize {
    match size.div_ceil(64) {
        0 => 0,
        lines => 64 * (lines as usize | 1),
    }
}

/// The lanes of a mask, in order.
#[inline]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 64)?;
        mask &= mask - 1;
        Some(lane)
    })
}
