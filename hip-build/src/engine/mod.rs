//! Runs jobs in parallel and remembers their results. Nothing here knows HIP.

pub mod cache;
pub mod inputs;
pub mod job;
mod ledger;
pub mod pool;
mod progress;
pub mod runner;
pub mod snapshot;
