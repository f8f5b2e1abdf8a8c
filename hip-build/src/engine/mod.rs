//! Runs jobs in parallel and caches their results.
//!
//! A job is a name, a priority, a key and a closure. Nothing here knows of HIP, archs or compilers.

pub mod cache;
pub mod inputs;
pub mod job;
mod key_log;
pub mod pool;
pub mod record;
pub mod runner;
pub mod snapshot;
pub mod store;

#[cfg(test)]
pub mod fixture;
#[cfg(test)]
mod tests;
