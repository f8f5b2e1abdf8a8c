//! The CPU and a running kernel signal each other: `signal [ROUNDS]`.

use std::env;
use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use example_project::gpu;
use example_project::signal::{self, Channel};

const DEFAULT_ROUNDS: u32 = 100_000;
const MAX_ROUNDS: u32 = 100_000_000;
const MAX_LAUNCHES: u32 = 10_000;

/// How long the CPU waits for a reply.
const TIMEOUT: Duration = Duration::from_secs(5);

/// How long the GPU waits for a request: some seconds, at about a microsecond a read.
const POLL_LIMIT: u64 = 5_000_000;

/// The times of `count` calls, shortest first.
fn time_each<E>(count: u32, mut call: impl FnMut() -> Result<(), E>) -> Result<Vec<Duration>, E> {
    let mut times = Vec::with_capacity(count as usize);
    for _ in 0..count {
        let start = Instant::now();
        call()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times)
}

fn print_latency(what: &str, times: &[Duration]) {
    let micros = |percentile: usize| times[times.len() * percentile / 100].as_secs_f64() * 1e6;
    println!(
        "{what:24}median {:6.2} µs, 99th percentile {:6.2} µs",
        micros(50),
        micros(99)
    );
}

fn rounds() -> Result<u32, String> {
    let Some(text) = env::args_os().nth(1) else {
        return Ok(DEFAULT_ROUNDS);
    };
    let rounds = text.to_str().and_then(|text| text.parse().ok());
    rounds
        .filter(|rounds| (1..=MAX_ROUNDS).contains(rounds))
        .ok_or(format!(
            "the number of rounds must be from 1 to {MAX_ROUNDS}, not {text:?}"
        ))
}

fn exchange_signals() -> Result<(), Box<dyn Error>> {
    let rounds = rounds()?;
    if !gpu::introduce()? {
        println!("No signals were exchanged.");
        return Ok(());
    }
    let launches = time_each(rounds.min(MAX_LAUNCHES), signal::launch_and_wait)?;

    let mut channel = Channel::open(POLL_LIMIT)?;
    let round_trips = time_each(rounds, || channel.round_trip(TIMEOUT))?;
    let outcome = channel.close()?;
    if outcome.answered != rounds || outcome.stale_payloads != 0 {
        return Err(format!("after {rounds} rounds the kernel reports {outcome:?}").into());
    }

    println!("{rounds} rounds, every payload checked on both sides, none stale");
    print_latency("signal round trip:", &round_trips);
    print_latency("launch and synchronise:", &launches);
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = exchange_signals() {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
