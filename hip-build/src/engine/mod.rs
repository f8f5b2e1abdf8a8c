//! Runs jobs in parallel and remembers their results. Nothing here knows HIP.

pub mod report;
