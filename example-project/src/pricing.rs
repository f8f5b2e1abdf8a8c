//! Monte Carlo pricing of a European call option.

use std::ffi::c_int;

use crate::gpu;

/// The right to buy a share at a fixed price on a fixed day.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CallOption {
    /// The share's price today.
    pub spot: f64,
    /// The price at which it may be bought.
    pub strike: f64,
    /// The yearly risk-free rate.
    pub rate: f64,
    /// The yearly volatility.
    pub volatility: f64,
    /// The time until that day.
    pub years: f64,
}

unsafe extern "C" {
    safe fn pricing_sum_payoffs(
        option: &CallOption,
        seed: u64,
        paths: u64,
        total: &mut f64,
    ) -> c_int;
}

impl CallOption {
    /// The mean payoff of `paths` random futures, computed on the GPU.
    pub fn price_on_gpu(&self, seed: u64, paths: u64) -> Result<f64, gpu::Error> {
        let mut total = 0.0;
        gpu::check(pricing_sum_payoffs(self, seed, paths, &mut total))?;
        Ok(total / paths as f64)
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
