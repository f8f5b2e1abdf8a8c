//! Prices an option on the CPU and, where there is one, on the GPU, and compares the two.

use std::error::Error;
use std::process::ExitCode;

use example_project::{gpu, pricing::CallOption};

const OPTION: CallOption = CallOption {
    spot: 100.0,
    strike: 105.0,
    rate: 0.03,
    volatility: 0.2,
    years: 1.0,
};
const SEED: u64 = 7;
const PATHS: u64 = 1 << 20;

/// The two sides add in different orders, and their `exp` and `log` round differently.
const TOLERANCE: f64 = 1e-9;

fn compare_prices() -> Result<(), Box<dyn Error>> {
    let has_gpu = gpu::introduce()?;
    println!("A call option, priced over {PATHS} random paths:");
    let on_cpu = OPTION.price_on_cpu(SEED, PATHS);
    println!("on the CPU: {on_cpu:.9}");
    if !has_gpu {
        println!("on the GPU: not computed");
        return Ok(());
    }
    let on_gpu = OPTION.price_on_gpu(SEED, PATHS)?;
    println!("on the GPU: {on_gpu:.9}");
    if (on_gpu - on_cpu).abs() <= TOLERANCE * on_cpu {
        println!("They agree.");
        Ok(())
    } else {
        Err("the GPU's price is not the CPU's".into())
    }
}

fn main() -> ExitCode {
    if let Err(error) = compare_prices() {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
