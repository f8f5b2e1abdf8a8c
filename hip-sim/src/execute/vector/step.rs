//! Runs an operation on a wave: fetches and modifies its sources, and writes its active lanes.
//!
//! A packed or dual instruction is two steps, both of which read before either writes.

use std::array;

use super::operation::{Input, Operation};
use crate::decode::operand::{Sgpr, Vgpr};
use crate::decode::vector::Field;
use crate::execute::block::{MAX_SOURCES, Staging, Wide};
use crate::execute::real::{F16, Float};
use crate::execute::value::{Type, Uniform, Value};
use crate::execute::wave::{Row, Wave};

/// The bits of the MODE register that let denormals in and out: two for f32, two for f16 and f64.
const MODE_F32_DENORMALS: u32 = 4;
const MODE_F16_F64_DENORMALS: u32 = 6;
const MODE_ALL_DENORMALS: u32 = 0xf0;

pub const LOW_HALF: Field = half(false);

pub const fn half(is_high: bool) -> Field {
    Field {
        shift: if is_high { 16 } else { 0 },
        width: 16,
        is_signed: false,
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Origin {
    Vgpr(Vgpr),
    Uniform(Uniform),
    /// A register that DPP has fetched from other lanes.
    Permuted(Vgpr),
    /// The lane's number.
    Lane,
}

#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub origin: Origin,
    pub ty: Type,
    pub field: Option<Field>,
    /// Whether the register holds an f16, which the operation takes as an f32.
    pub widens: bool,
    pub abs: bool,
    pub neg: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub register: Vgpr,
    /// Where the result goes, if not into the whole register.
    pub field: Option<Field>,
    pub preserves_rest: bool,
}

#[derive(Clone)]
pub struct Step {
    pub operation: Operation,
    pub sources: Vec<Source>,
    pub destination: Option<Destination>,
    /// Whether a floating-point result is limited to the range from 0 to 1.
    pub clamp: bool,
    /// The factor of a floating-point result: 1, 2, 4 or ½.
    pub omod: u8,
}

/// Whether the mode flushes denormals of this type. `direction` is 0 for sources and 1 for results.
fn flushes(mode: u32, ty: Type, direction: u32) -> bool {
    match ty {
        Type::F32 => (mode >> (MODE_F32_DENORMALS + direction)) & 1 == 0,
        Type::F16 | Type::F64 => (mode >> (MODE_F16_F64_DENORMALS + direction)) & 1 == 0,
        _ => false,
    }
}

/// Applies a function to floating-point values of any type. Others stay as they are.
#[inline(always)]
fn map_floats(values: &mut Wide, ty: Type, function: impl Fn(f64) -> f64, flush: bool) {
    #[inline(always)]
    fn each<T: Float + Value>(values: &mut Wide, function: impl Fn(f64) -> f64, flush: bool) {
        for (low, high) in values.low.0.iter_mut().zip(&mut values.high.0) {
            let value = T::of_bits(u64::from(*low) | (u64::from(*high) << 32));
            let value = T::round(function(value.wide()));
            let bits = if flush { value.flushed() } else { value }.bits();
            (*low, *high) = (bits as u32, (bits >> 32) as u32);
        }
    }
    match ty {
        Type::F16 => each::<F16>(values, function, flush),
        Type::F32 => each::<f32>(values, function, flush),
        Type::F64 => each::<f64>(values, function, flush),
        _ => {}
    }
}

impl Source {
    pub fn plain(origin: Origin, ty: Type) -> Self {
        Self {
            origin,
            ty,
            field: None,
            widens: false,
            abs: false,
            neg: false,
        }
    }

    #[inline(always)]
    fn fetch<'a>(
        &self,
        (wave, half): (&'a Wave, usize),
        flush: bool,
        permuted: &Wide,
        room: &'a mut Wide,
    ) -> Input<'a> {
        let is_wide = self.ty.width() == 64;
        let is_modified = self.field.is_some() | self.widens | self.abs | self.neg | flush;
        match self.origin {
            Origin::Vgpr(register) => {
                let low = wave.row(register, half);
                let high = if is_wide {
                    wave.row(register + 1, half)
                } else {
                    low
                };
                if !is_modified {
                    return Input { low, high };
                }
                room.low = *low;
                if is_wide {
                    room.high = *high;
                }
            }
            Origin::Uniform(mask) if self.ty == Type::Bit => {
                let bits = (mask.read(wave) >> (32 * half)) as u32;
                room.low = Row(array::from_fn(|lane| bits >> lane));
            }
            Origin::Uniform(uniform) => {
                let bits = uniform.read(wave);
                room.low = Row([bits as u32; 32]);
                if is_wide {
                    room.high = Row([(bits >> 32) as u32; 32]);
                }
            }
            Origin::Permuted(_) => *room = *permuted,
            Origin::Lane => room.low = Row(array::from_fn(|lane| (32 * half + lane) as u32)),
        }
        if is_modified {
            self.modify(room, flush);
        }
        Input {
            low: &room.low,
            high: &room.high,
        }
    }

    fn modify(&self, values: &mut Wide, flush: bool) {
        if let Some(field) = self.field {
            let (above, rest) = (32 - field.width - field.shift, 32 - field.width);
            for value in &mut values.low.0 {
                *value = match field.is_signed {
                    true => ((*value << above) as i32 >> rest) as u32,
                    false => (*value << above) >> rest,
                };
            }
        }
        if self.widens {
            for value in &mut values.low.0 {
                *value = (F16::from_bits(*value as u16).wide() as f32).to_bits();
            }
        }
        if self.abs | self.neg {
            let width = self.ty.width();
            let top = if width == 64 {
                &mut values.high
            } else {
                &mut values.low
            };
            let sign = 1 << ((width - 1) % 32);
            let (keep, flip) = (!(u32::from(self.abs) * sign), u32::from(self.neg) * sign);
            for value in &mut top.0 {
                *value = (*value & keep) ^ flip;
            }
        }
        if flush {
            map_floats(values, self.ty, |value| value, true);
        }
    }
}

impl Step {
    /// Computes one half of the wave into `staging.results[slot]`, and returns the lanes' flags.
    #[inline(always)]
    fn compute(&self, wave: &Wave, half: usize, staging: &mut Staging, slot: usize) -> u32 {
        static UNUSED: Row = Row([0; 32]);
        let may_flush =
            wave.mode & MODE_ALL_DENORMALS != MODE_ALL_DENORMALS && !self.operation.keeps_denormals;
        let (low, high) = (&UNUSED, &UNUSED);
        let mut inputs = [Input { low, high }; MAX_SOURCES];
        let places = inputs.iter_mut().zip(&mut staging.sources);
        for (source, (input, room)) in self.sources.iter().zip(places) {
            let flush = may_flush && flushes(wave.mode, source.ty, 0);
            *input = source.fetch((wave, half), flush, &staging.permuted[half], room);
        }
        let results = &mut staging.results[slot];
        let flags = (self.operation.run)(&inputs, results);
        if self.clamp | (self.omod != 0) | may_flush {
            self.modify(results, wave.mode);
        }
        flags
    }

    #[inline(never)]
    fn modify(&self, results: &mut Wide, mode: u32) {
        let Some(ty) = self.operation.result else {
            return;
        };
        let (flush, clamp) = (flushes(mode, ty, 1), self.clamp);
        let factor = [1.0, 2.0, 4.0, 0.5][usize::from(self.omod & 3)];
        let modified = |value: f64| match value * factor {
            scaled if !clamp => scaled,
            scaled if scaled > 0.0 => scaled.min(1.0),
            _ => 0.0,
        };
        if flush | clamp | (self.omod != 0) {
            map_floats(results, ty, modified, flush);
        }
    }

    #[inline(always)]
    fn write(&self, wave: &mut Wave, half: usize, active: u32, results: &mut Wide) {
        let (Some(destination), Some(ty)) = (self.destination, self.operation.result) else {
            return;
        };
        let row = wave.row_mut(destination.register, half);
        if let Some(field) = destination.field {
            place(field, destination.preserves_rest, &mut results.low, row);
        }
        blend(row, &results.low, active);
        if ty.width() == 64 {
            blend(
                wave.row_mut(destination.register + 1, half),
                &results.high,
                active,
            );
        }
    }

    /// Runs the step once for the whole wave. Its flag is the condition code.
    pub fn run_scalar(&self, destination: Sgpr, wave: &mut Wave, staging: &mut Staging) {
        let flags = self.compute(wave, 0, staging, 0);
        if self.operation.result.is_some() {
            wave.set_sgpr(destination, staging.results[0].low.0[0]);
        }
        if self.operation.has_flag {
            wave.set_scc(flags & 1 == 1);
        }
    }
}

/// Runs one or two steps on the lanes in `enabled`, and returns the flags of those lanes.
pub fn run(steps: &[Step], enabled: u64, wave: &mut Wave, staging: &mut Staging) -> u64 {
    let mut flags = 0;
    for half in 0..2 {
        let active = (enabled >> (32 * half)) as u32;
        if active == 0 {
            continue;
        }
        for (slot, step) in steps.iter().enumerate() {
            let computed = step.compute(wave, half, staging, slot);
            flags |= u64::from(computed & active) << (32 * half);
        }
        for (step, results) in steps.iter().zip(&mut staging.results) {
            step.write(wave, half, active, results);
        }
    }
    flags
}

/// Turns results into the whole registers that hold them in `field`.
fn place(field: Field, preserves_rest: bool, results: &mut Row, old: &Row) {
    let rest = 32 - field.width;
    let kept = u32::from(preserves_rest) * !((u32::MAX >> rest) << field.shift);
    for (result, old) in results.0.iter_mut().zip(&old.0) {
        let extended = match field.is_signed {
            true => ((*result << rest) as i32 >> rest) as u32,
            false => (*result << rest) >> rest,
        };
        *result = (extended << field.shift) | (old & kept);
    }
}

#[inline(always)]
fn blend(row: &mut Row, results: &Row, active: u32) {
    if active == u32::MAX {
        *row = *results;
        return;
    }
    for (lane, (value, result)) in row.0.iter_mut().zip(&results.0).enumerate() {
        let is_active = ((active >> lane) & 1).wrapping_neg();
        *value = (*value & !is_active) | (result & is_active);
    }
}
