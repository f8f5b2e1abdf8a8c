//! A function of one lane's values, compiled into a loop over a wave.

use crate::execute::block::{MAX_SOURCES, Wide};
use crate::execute::value::{Function, Outcome, Type};

/// One source, by lane. Only a 64-bit type looks at `high`.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub low: &'a [u32; 64],
    pub high: &'a [u32; 64],
}

/// The lanes that are computed: the first 32, or all 64.
#[derive(Clone, Copy)]
pub struct Span {
    has_second_half: bool,
}

impl Span {
    pub const WHOLE: Self = Self::covering(u64::MAX);

    #[inline(always)]
    pub const fn covering(lanes: u64) -> Self {
        Self {
            has_second_half: lanes >> 32 != 0,
        }
    }

    /// Calls `run` with the first lane of each half. Loops over a fixed 32 lanes vectorise well.
    #[inline(always)]
    pub fn by_halves(self, mut run: impl FnMut(usize)) {
        for half in 0..=usize::from(self.has_second_half) {
            run(32 * (half & 1));
        }
    }

    #[inline(always)]
    pub fn each(self, mut run: impl FnMut(usize)) {
        self.by_halves(|first| (0..32).for_each(|lane| run(first + lane)));
    }
}

/// Fills in the results, and returns each lane's flag as a bit.
pub type Loop = dyn Fn(&[Input; MAX_SOURCES], Span, &mut Wide) -> u64 + Send + Sync;

#[derive(Clone)]
pub struct Operation {
    pub sources: &'static [Type],
    pub result: Option<Type>,
    pub has_flag: bool,
    /// Whether it sees denormals even where the wave's mode flushes them.
    pub keeps_denormals: bool,
    /// Most closures capture nothing, so leaking them costs no memory.
    pub run: &'static Loop,
}

/// The closure also runs on inactive lanes, whose values are arbitrary, so it must never panic.
pub fn op<P, F: Function<P>>(function: F) -> Option<Operation> {
    let run = move |inputs: &[Input; MAX_SOURCES], span: Span, results: &mut Wide| {
        let mut flags = 0;
        span.by_halves(|first| {
            let mut half_of_flags = 0;
            for lane in 0..32 {
                let (value, flag) = function.apply(|index| {
                    let Input { low, high } = inputs[index];
                    u64::from(low[first + lane]) | (u64::from(high[first + lane]) << 32)
                });
                half_of_flags |= u32::from(flag) << lane;
                if let Some(ty) = F::Outcome::VALUE {
                    results.low.0[first + lane] = value as u32;
                    if ty.width() == 64 {
                        results.high.0[first + lane] = (value >> 32) as u32;
                    }
                }
            }
            flags |= u64::from(half_of_flags) << first;
        });
        flags
    };
    Some(Operation {
        sources: F::SOURCES,
        result: F::Outcome::VALUE,
        has_flag: F::Outcome::HAS_FLAG,
        keeps_denormals: false,
        run: Box::leak(Box::new(run)),
    })
}
