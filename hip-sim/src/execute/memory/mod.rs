//! Loads, stores and atomics. Each first locates its lanes in the host's memory, whatever their
//! address space, and then moves the data.

mod atomic;
mod grid_barrier;
mod locate;
mod scalar;
mod transfer;

pub use locate::{ADD_TID_ENABLE, SWIZZLE_ENABLE};
pub use scalar::bind as bind_scalar;

use super::action::{Action, action};
use crate::decode::memory::Memory;
use crate::gpu::Isa;

/// The instructions that flush or invalidate caches, without their prefix.
const CACHE_CONTROLS: [&str; 10] = [
    "gl0_inv",
    "gl1_inv",
    "inv",
    "invl2",
    "nop",
    "wb",
    "wbinv",
    "wbinvl1",
    "wbinvl1_vol",
    "wbl2",
];

pub fn bind(mnemonic: &str, fields: &Memory, isa: Isa) -> Option<Action> {
    let (_, name) = mnemonic.split_once('_')?;
    if CACHE_CONTROLS.contains(&name) {
        return action(|_, block| {
            block.wait_for_memory();
            Ok(())
        });
    }
    transfer::bind(name, fields)
        .or_else(|| atomic::bind(name, fields, isa))
        .or_else(|| grid_barrier::bind(name, fields))
}
