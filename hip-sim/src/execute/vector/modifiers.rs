//! What happens to sources before an operation, and to results after it.

use super::operation::Span;
use super::step::{Destination, Source, Step};
use crate::execute::block::Wide;
use crate::execute::real::{F16, Float};
use crate::execute::value::{Type, Value};
use crate::execute::wave::Row;

/// The bits of the MODE register that let denormals into an operation. The next lets them out.
const MODE_F32_DENORMALS: u32 = 1 << 4;
const MODE_F16_F64_DENORMALS: u32 = 1 << 6;

/// The bit of the MODE register without which a source of this type is flushed, if there is one.
pub fn denormal_bit(ty: Type) -> u32 {
    match ty {
        Type::F32 => MODE_F32_DENORMALS,
        Type::F16 | Type::F64 => MODE_F16_F64_DENORMALS,
        _ => 0,
    }
}

pub fn modify_source(source: &Source, flush: bool, span: Span, values: &mut Wide) {
    let low = &mut values.low.0;
    if let Some(field) = source.field {
        span.each(|lane| {
            low[lane] = extend(low[lane] >> field.shift, field.width, field.is_signed)
        });
    }
    if source.widens {
        span.each(|lane| low[lane] = (F16::from_bits(low[lane] as u16).wide() as f32).to_bits());
    }
    if source.abs || source.neg {
        let width = source.ty.width();
        let top = if width == 64 { &mut values.high.0 } else { low };
        let sign = 1 << ((width - 1) % 32);
        let (keep, flip) = (
            !(u32::from(source.abs) * sign),
            u32::from(source.neg) * sign,
        );
        span.each(|lane| top[lane] = (top[lane] & keep) ^ flip);
    }
    if flush {
        map_floats(source.ty, span, values, |value| value, true);
    }
}

/// Applies `omod` and `clamp` to a floating-point result.
#[inline(never)]
pub fn modify_result(step: &Step, ty: Type, flush: bool, span: Span, results: &mut Wide) {
    let (factor, clamp) = ([1.0, 2.0, 4.0, 0.5][usize::from(step.omod & 3)], step.clamp);
    let modified = |value: f64| match value * factor {
        scaled if !clamp => scaled,
        scaled if scaled > 0.0 => scaled.min(1.0),
        _ => 0.0,
    };
    map_floats(ty, span, results, modified, flush);
}

/// Turns results into the whole registers that hold them in the destination's field.
#[inline(never)]
pub fn place(destination: &Destination, span: Span, results: &mut Row, old: &[u32; 64]) {
    let Some(field) = destination.field else {
        return;
    };
    let covered = extend(u32::MAX, field.width, false) << field.shift;
    let kept = u32::from(destination.preserves_rest) * !covered;
    span.each(|lane| {
        let placed = extend(results.0[lane], field.width, field.is_signed) << field.shift;
        results.0[lane] = placed | (old[lane] & kept);
    });
}

/// The low `width` bits, with zeros or their sign above them.
#[inline(always)]
fn extend(value: u32, width: u32, is_signed: bool) -> u32 {
    let rest = 32 - width;
    match is_signed {
        true => ((value << rest) as i32 >> rest) as u32,
        false => (value << rest) >> rest,
    }
}

/// Applies a function to floating-point values of any type. Others stay as they are.
#[inline(always)]
fn map_floats(ty: Type, span: Span, values: &mut Wide, function: impl Fn(f64) -> f64, flush: bool) {
    #[inline(always)]
    fn map<T: Float + Value>(
        span: Span,
        of: &mut Wide,
        function: impl Fn(f64) -> f64,
        flush: bool,
    ) {
        span.each(|lane| {
            let value = T::of_bits(u64::from(of.low.0[lane]) | (u64::from(of.high.0[lane]) << 32));
            let value = T::round(function(value.wide()));
            let bits = if flush { value.flushed() } else { value }.bits();
            (of.low.0[lane], of.high.0[lane]) = (bits as u32, (bits >> 32) as u32);
        });
    }
    match ty {
        Type::F16 => map::<F16>(span, values, function, flush),
        Type::F32 => map::<f32>(span, values, function, flush),
        Type::F64 => map::<f64>(span, values, function, flush),
        _ => {}
    }
}
