//! A function of one lane's values, compiled into a loop over 32 lanes.

use std::sync::Arc;

use crate::execute::block::{MAX_SOURCES, Wide};
use crate::execute::value::{Function, Outcome, Type};
use crate::execute::wave::Row;

/// One source for 32 lanes. Only a 64-bit type looks at `high`.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub low: &'a Row,
    pub high: &'a Row,
}

/// Fills in the results, and returns each lane's flag as a bit.
type Loop = dyn Fn(&[Input; MAX_SOURCES], &mut Wide) -> u32 + Send + Sync;

#[derive(Clone)]
pub struct Operation {
    pub sources: &'static [Type],
    pub result: Option<Type>,
    pub has_flag: bool,
    /// Whether it sees denormals even where the wave's mode flushes them.
    pub keeps_denormals: bool,
    pub run: Arc<Loop>,
}

/// The closure also runs on inactive lanes, whose values are arbitrary, so it must never panic.
pub fn op<P, F: Function<P>>(function: F) -> Option<Operation> {
    let run = move |inputs: &[Input; MAX_SOURCES], results: &mut Wide| {
        let mut flags = 0;
        for lane in 0..32 {
            let (value, flag) = function.apply(|index| {
                let Input { low, high } = inputs[index];
                u64::from(low.0[lane]) | (u64::from(high.0[lane]) << 32)
            });
            flags |= u32::from(flag) << lane;
            if let Some(ty) = F::Outcome::VALUE {
                results.low.0[lane] = value as u32;
                if ty.width() == 64 {
                    results.high.0[lane] = (value >> 32) as u32;
                }
            }
        }
        flags
    };
    Some(Operation {
        sources: F::SOURCES,
        result: F::Outcome::VALUE,
        has_flag: F::Outcome::HAS_FLAG,
        keeps_denormals: false,
        run: Arc::new(run),
    })
}
