//! A device library: kernels of crates that depend on this one can include `example_random.h`
//! and call `random_normal`. This module gives the CPU the same numbers.

use std::f64::consts::TAU;

/// Draw number `index` of the stream `seed`, from the standard normal distribution.
pub fn normal(seed: u64, index: u64) -> f64 {
    let radius = (-2.0 * uniform(seed, 2 * index).ln()).sqrt();
    radius * (TAU * uniform(seed, 2 * index + 1)).cos()
}

/// SplitMix64, scaled to (0, 1].
fn uniform(seed: u64, index: u64) -> f64 {
    let mut bits = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^= bits >> 31;
    ((bits >> 11) + 1) as f64 / (1u64 << 53) as f64
}
