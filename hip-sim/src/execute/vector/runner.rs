//! Runs the steps of an instruction on a wave: fetches their sources, and writes the active lanes.
//!
//! Most of a kernel's time is spent here, so whatever can be decided when an instruction is bound
//! is, and is kept in one piece: following pointers would cost more than most operations do.

use super::modifiers::{denormal_bit, modify_result, modify_source, place};
use super::operation::{Input, Loop, Span};
use super::step::{Destination, Origin, Source, Step};
use crate::decode::operand::{Sgpr, Vgpr};
use crate::execute::block::{MAX_SOURCES, Staging, Wide};
use crate::execute::value::{Type, Uniform};
use crate::execute::wave::Wave;

/// The quickest way to a source, where denormals are not flushed.
#[derive(Clone, Copy)]
enum Fetch {
    /// The registers of its low and its high word, which for a narrow type are the same.
    InPlace([Vgpr; 2]),
    /// Its low and its high word, with any modifiers applied.
    Constant([u32; 2]),
    /// A narrow value for all lanes.
    Broadcast(Sgpr),
    General,
}

struct Plan {
    fetches: [Option<Fetch>; MAX_SOURCES],
    run: &'static Loop,
    destination: Option<Destination>,
    /// The bits that the MODE register must have for nothing to be flushed.
    denormal_bits: u32,
    modifies_result: bool,
    is_wide: bool,
    /// For what the other fields do not cover.
    step: Box<Step>,
}

pub struct Runner {
    first: Plan,
    second: Option<Plan>,
}

impl Runner {
    /// Takes one or two steps.
    pub fn new(steps: &[Step]) -> Self {
        Self {
            first: Plan::new(&steps[0]),
            second: steps.get(1).map(Plan::new),
        }
    }

    /// Runs on the lanes in `enabled`, and returns the flags of those lanes.
    #[inline(always)]
    pub fn run(&self, enabled: u64, wave: &mut Wave, staging: &mut Staging) -> u64 {
        if enabled == 0 {
            return 0;
        }
        let span = Span::covering(enabled);
        let flags = self.first.compute(wave, span, staging, 0);
        if let Some(second) = &self.second {
            second.compute(wave, span, staging, 1);
        }
        self.first.write(wave, enabled, &mut staging.results[0]);
        if let Some(second) = &self.second {
            second.write(wave, enabled, &mut staging.results[1]);
        }
        flags & enabled
    }

    /// Runs the first step once for the whole wave. Its flag is the condition code.
    pub fn run_scalar(&self, destination: Sgpr, wave: &mut Wave, staging: &mut Staging) {
        let plan = &self.first;
        let flags = plan.compute(wave, Span::covering(1), staging, 0);
        if plan.step.operation.result.is_some() {
            wave.set_sgpr(destination, staging.results[0].low.0[0]);
        }
        if plan.step.operation.has_flag {
            wave.set_scc(flags & 1 == 1);
        }
    }
}

impl Fetch {
    fn of(source: &Source) -> Self {
        let is_wide = source.ty.width() == 64;
        match source.origin {
            _ if source.ty == Type::Bit => Self::General,
            Origin::Uniform(Uniform::Constant(bits)) => {
                let mut values = Wide::ZERO;
                broadcast(bits, Span::WHOLE, &mut values);
                modify_source(source, false, Span::WHOLE, &mut values);
                Self::Constant([values.low.0[0], values.high.0[0]])
            }
            _ if source.is_modified() => Self::General,
            Origin::Vgpr(register) => Self::InPlace([register, register + u16::from(is_wide)]),
            Origin::Uniform(Uniform::Sgpr(register)) if !is_wide => Self::Broadcast(register),
            _ => Self::General,
        }
    }
}

#[inline(always)]
fn broadcast(bits: u64, span: Span, to: &mut Wide) {
    span.each(|lane| (to.low.0[lane], to.high.0[lane]) = (bits as u32, (bits >> 32) as u32));
}

/// Copies any source into `room`, and modifies it there.
#[inline(never)]
fn fetch(source: &Source, flush: bool, wave: &Wave, span: Span, permuted: &Wide, room: &mut Wide) {
    let mut copy = |low: &[u32; 64], high: &[u32; 64]| {
        span.each(|lane| (room.low.0[lane], room.high.0[lane]) = (low[lane], high[lane]));
    };
    match source.origin {
        Origin::Vgpr(register) => {
            let high = register + u16::from(source.ty.width() == 64);
            copy(wave.vgpr(register), wave.vgpr(high));
        }
        Origin::Permuted(_) => copy(&permuted.low.0, &permuted.high.0),
        Origin::Uniform(mask) if source.ty == Type::Bit => span.by_halves(|first| {
            let bits = (mask.read(wave) >> first) as u32;
            (0..32).for_each(|lane| room.low.0[first + lane] = bits >> lane);
        }),
        Origin::Uniform(uniform) => broadcast(uniform.read(wave), span, room),
        Origin::Lane => span.each(|lane| room.low.0[lane] = lane as u32),
    }
    if flush || source.is_modified() {
        modify_source(source, flush, span, room);
    }
}

impl Plan {
    fn new(step: &Step) -> Self {
        let operation = &step.operation;
        let of_sources = step
            .sources
            .iter()
            .fold(0, |bits, s| bits | denormal_bit(s.ty));
        let of_result = operation.result.map_or(0, denormal_bit) << 1;
        Self {
            fetches: std::array::from_fn(|index| step.sources.get(index).map(Fetch::of)),
            run: operation.run,
            destination: step.destination,
            denormal_bits: if operation.keeps_denormals {
                0
            } else {
                of_sources | of_result
            },
            modifies_result: step.clamp || step.omod != 0,
            is_wide: operation.result.is_some_and(|ty| ty.width() == 64),
            step: Box::new(step.clone()),
        }
    }

    /// Computes into `staging.results[slot]`, and returns the lanes' flags.
    #[inline(always)]
    fn compute(&self, wave: &Wave, span: Span, staging: &mut Staging, slot: usize) -> u64 {
        let flushed = self.denormal_bits & !wave.mode;
        let (low, high) = (&[0; 64], &[0; 64]);
        let mut inputs = [Input { low, high }; MAX_SOURCES];
        let places = inputs.iter_mut().zip(&mut staging.sources);
        for (index, (way, (input, room))) in self.fetches.iter().zip(places).enumerate() {
            match *way {
                None => break,
                Some(Fetch::InPlace([low, high])) if flushed == 0 => {
                    (input.low, input.high) = (wave.vgpr(low), wave.vgpr(high));
                    continue;
                }
                Some(Fetch::Constant([low, high])) if flushed == 0 => {
                    span.each(|lane| (room.low.0[lane], room.high.0[lane]) = (low, high));
                }
                Some(Fetch::Broadcast(register)) if flushed == 0 => {
                    room.low.0.fill(wave.sgpr(register));
                }
                Some(_) => {
                    let source = &self.step.sources[index];
                    let flush = flushed & denormal_bit(source.ty) != 0;
                    fetch(source, flush, wave, span, &staging.permuted, room);
                }
            }
            (input.low, input.high) = (&room.low.0, &room.high.0);
        }
        let results = &mut staging.results[slot];
        let flags = (self.run)(&inputs, span, results);
        if self.modifies_result || flushed != 0 {
            if let Some(ty) = self.step.operation.result {
                let flush = flushed & (denormal_bit(ty) << 1) != 0;
                modify_result(&self.step, ty, flush, span, results);
            }
        }
        flags
    }

    #[inline(always)]
    fn write(&self, wave: &mut Wave, enabled: u64, results: &mut Wide) {
        let Some(destination) = &self.destination else {
            return;
        };
        let register = wave.vgpr_mut(destination.register);
        if destination.field.is_some() {
            place(
                destination,
                Span::covering(enabled),
                &mut results.low,
                register,
            );
        }
        blend(register, &results.low.0, enabled);
        if self.is_wide {
            blend(
                wave.vgpr_mut(destination.register + 1),
                &results.high.0,
                enabled,
            );
        }
    }
}

#[inline(always)]
fn blend(register: &mut [u32; 64], results: &[u32; 64], enabled: u64) {
    Span::covering(enabled).by_halves(|first| {
        let (to, from) = (&mut register[first..][..32], &results[first..][..32]);
        match (enabled >> first) as u32 {
            u32::MAX => to.copy_from_slice(from),
            active => {
                for (lane, (value, result)) in to.iter_mut().zip(from).enumerate() {
                    let is_active = ((active >> lane) & 1).wrapping_neg();
                    *value = (*value & !is_active) | (result & is_active);
                }
            }
        }
    });
}
