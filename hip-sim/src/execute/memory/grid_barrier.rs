//! The barrier of the global wave sync unit, with which older GPUs synchronise a cooperative grid.

use std::sync::Mutex;

use crate::decode::memory::{Address, Memory};
use crate::device::lock;
use crate::execute::action::{Action, Stop, action, on_wave};

struct Barrier {
    arrivals: u32,
    round: u64,
}

/// The runtime runs one cooperative grid at a time, on one of the unit's resources.
static BARRIER: Mutex<Barrier> = Mutex::new(Barrier {
    arrivals: 0,
    round: 0,
});

/// The size of an LDS instruction.
const SIZE: u64 = 8;

pub fn bind(name: &str, fields: &Memory) -> Option<Action> {
    let Address::Lds(others) = fields.address else {
        return None;
    };
    match name {
        "gws_init" => on_wave(|_| lock(&BARRIER).arrivals = 0),
        "gws_barrier" => action(move |wave, block| {
            let mut barrier = lock(&BARRIER);
            if wave.grid_barrier.is_none() {
                wave.grid_barrier = Some(barrier.round);
                barrier.arrivals += 1;
                if barrier.arrivals > wave.vgpr(others)[wave.first_lane()] {
                    (barrier.arrivals, barrier.round) = (0, barrier.round + 1);
                }
            }
            if wave.grid_barrier != Some(barrier.round) {
                wave.grid_barrier = None;
                return Ok(());
            }
            // The wave comes back to this instruction until the round is over.
            block.traffic.has_read_vram = true;
            wave.pc -= SIZE;
            Err(Stop::Sleep)
        }),
        _ => None,
    }
}
