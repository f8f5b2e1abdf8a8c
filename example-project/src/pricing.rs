//! Monte Carlo pricing of a European call option.

use hip_launch::{Buffer, Error, Launch};

use crate::kernels;
pub use crate::kernels::CallOption;

const BLOCKS: u32 = 1024;
/// As `kBlockSize` in include/pricing.h.
const BLOCK_SIZE: u32 = 256;

impl CallOption {
    /// The mean payoff of `paths` random futures, computed on the GPU.
    pub fn price_on_gpu(&self, seed: u64, paths: u64) -> Result<f64, Error> {
        let (mut sums, mut total) = (Buffer::zeroed(BLOCKS as usize)?, Buffer::zeroed(1)?);
        // SAFETY: each block writes one sum, and the blocks have the size that the kernels expect.
        unsafe {
            kernels::simulate_paths(
                Launch::new(BLOCKS, BLOCK_SIZE),
                *self,
                seed,
                paths,
                &mut sums,
            )?;
            kernels::add_up(Launch::new(1, BLOCK_SIZE), &sums, BLOCKS, &mut total)?;
        }
        Ok(total.to_vec()?[0] / paths as f64)
    }

    /// The same futures on the CPU. Only rounding sets the two results apart.
    pub fn price_on_cpu(&self, seed: u64, paths: u64) -> f64 {
        let payoff = |path| self.discounted_payoff(example_random::normal(seed, path));
        (0..paths).map(payoff).sum::<f64>() / paths as f64
    }

    fn discounted_payoff(&self, shock: f64) -> f64 {
        let drift = (self.rate - self.volatility * self.volatility / 2.0) * self.years;
        let final_price = self.spot * (drift + self.volatility * self.years.sqrt() * shock).exp();
        (-self.rate * self.years).exp() * (final_price - self.strike).max(0.0)
    }
}
