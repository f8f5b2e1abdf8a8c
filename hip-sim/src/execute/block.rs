//! What the waves of one block share.

use std::sync::atomic::{Ordering, fence};

use super::wave::{POISON, Row};
use crate::device::memory::Tlb;

/// The most sources that a vector operation has: a dot product's two pairs and its addend.
pub const MAX_SOURCES: usize = 5;

/// A value of up to 64 bits for each lane.
#[derive(Clone, Copy)]
pub struct Wide {
    pub low: Row,
    pub high: Row,
}

impl Wide {
    pub const ZERO: Self = Self {
        low: Row([0; 64]),
        high: Row([0; 64]),
    };
}

/// Room for the intermediate values of one vector instruction.
pub struct Staging {
    pub sources: [Wide; MAX_SOURCES],
    pub results: [Wide; 2],
    /// The first source after DPP has moved it between lanes.
    pub permuted: Wide,
}

/// Which memory outside their stacks the waves have used, from which a deadlock is told.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub has_written: bool,
    pub has_read_vram: bool,
    pub has_read_host: bool,
}

pub struct Block {
    pub tlb: Tlb,
    pub staging: Staging,
    pub traffic: Traffic,
    /// Whether global memory has been written since the last [`Self::wait_for_memory`].
    pub has_pending_stores: bool,
    lds_size: u32,
    lds: Vec<u128>,
}

impl Block {
    pub fn new(lds_size: u32) -> Self {
        Self {
            tlb: Tlb::default(),
            staging: Staging {
                sources: [Wide::ZERO; MAX_SOURCES],
                results: [Wide::ZERO; 2],
                permuted: Wide::ZERO,
            },
            traffic: Traffic::default(),
            has_pending_stores: false,
            lds_size,
            lds: vec![0; lds_size.div_ceil(16) as usize],
        }
    }

    /// Makes the content of LDS undefined, for the next block.
    pub fn reset(&mut self) {
        self.lds.fill(u128::from_ne_bytes([POISON; 16]));
    }

    /// The start and the size of LDS. Its bytes exist up to the next multiple of 16.
    pub fn lds(&mut self) -> (*mut u8, u32) {
        (self.lds.as_mut_ptr().cast(), self.lds_size)
    }

    /// Orders earlier accesses before later ones for the host and for blocks on other cores, as
    /// waiting for a memory counter does.
    pub fn wait_for_memory(&mut self) {
        if std::mem::take(&mut self.has_pending_stores) {
            fence(Ordering::SeqCst);
        } else {
            fence(Ordering::Acquire);
        }
    }
}
