//! Dot products of the elements packed in two registers, added to a third.

use super::operands::{self, has};
use super::operation::{Operation, op};
use super::packed::part;
use super::step::Step;
use crate::decode::operand::Operand;
use crate::decode::vector::{Encoding, Vector};
use crate::execute::real::{BF16, F16, Float};
use crate::execute::value::Value;
use crate::gpu::Isa;

pub fn step(name: &str, fields: &Vector, isa: Isa) -> Option<Step> {
    let (count, types) = name.strip_prefix("dot")?.split_once('_')?;
    let count = count.trim_end_matches(char::is_alphabetic);
    let clamp = fields.clamp;
    let saturated =
        move |sum: i64, min: i64, max: i64| if clamp { sum.clamp(min, max) } else { sum };
    let signed = move |sum: i64| saturated(sum, i32::MIN.into(), i32::MAX.into()) as i32;
    let unsigned = move |sum: i64| saturated(sum, 0, u32::MAX.into()) as u32;
    if count == "2" {
        let operation = match types {
            "f32_f16" => floats::<F16, f32>(),
            "f32_bf16" => floats::<BF16, f32>(),
            "f16_f16" => floats::<F16, F16>(),
            "bf16_bf16" => floats::<BF16, BF16>(),
            "i32_i16" => op(move |a0: i16, b0: i16, c: i32, a1: i16, b1: i16| {
                signed(product(a0, b0) + product(a1, b1) + i64::from(c))
            }),
            "u32_u16" => op(move |a0: u16, b0: u16, c: u32, a1: u16, b1: u16| {
                unsigned(product(a0, b0) + product(a1, b1) + i64::from(c))
            }),
            _ => None,
        };
        return of_halves(name, operation?, fields, isa);
    }

    let width = 32 / count.parse::<u32>().ok()?;
    let signs = match types {
        "u32_u8" | "u32_u4" => [false; 2],
        "i32_i8" | "i32_i4" => [true; 2],
        // These two say in `neg` which of their factors are signed.
        "i32_iu8" | "i32_iu4" => [has(fields.neg, 0), has(fields.neg, 1)],
        _ => return None,
    };
    let sum = move |a, b| sum_of_products(a, b, width, signs);
    let operation = match types.starts_with('u') {
        true => op(move |a, b, c: u32| unsigned(sum(a, b) + i64::from(c))),
        false => op(move |a, b, c: i32| signed(sum(a, b) + i64::from(c))),
    };
    let mut fields = fields.clone();
    fields.neg = 0;
    operands::step(name, operation?, &fields, isa)
}

#[inline]
fn product(a: impl Into<i64>, b: impl Into<i64>) -> i64 {
    a.into() * b.into()
}

#[inline]
fn sum_of_products(a: u32, b: u32, width: u32, signs: [bool; 2]) -> i64 {
    let element = |register: u32, index: u32, is_signed: bool| {
        let top = register << (width * index);
        match is_signed {
            true => top as i32 >> (32 - width),
            false => (top >> (32 - width)) as i32,
        }
    };
    let products = (0..32 / width).map(|i| element(a, i, signs[0]) * element(b, i, signs[1]));
    products.sum::<i32>().into()
}

/// The manuals do not say where the hardware rounds. This rounds once.
fn floats<T: Float + Value, Sum: Float + Value>() -> Option<Operation> {
    op(|a0: T, b0: T, c: Sum, a1: T, b1: T| {
        Sum::round(a0.wide() * b0.wide() + a1.wide() * b1.wide() + c.wide())
    })
}

/// The operation takes the two low halves, the addend, and the two high halves.
fn of_halves(name: &str, operation: Operation, fields: &Vector, isa: Isa) -> Option<Step> {
    let ty = operation.sources[0];
    // The addend and the destination are those of any other instruction.
    let first_three = Operation {
        sources: &operation.sources[..3],
        ..operation.clone()
    };
    let mut ordinary = fields.clone();
    if fields.encoding == Encoding::Packed {
        (ordinary.op_sel, ordinary.abs) = (0, 0);
    }
    ordinary.sources[..2].fill(Operand::Integer(0));
    let mut step = operands::step(name, first_three, &ordinary, isa)?;
    let halves = |is_high| [0, 1].map(|index| part(fields, index, ty, is_high));
    let ([a0, b0], [a1, b1]) = (halves(false), halves(true));
    step.sources = vec![a0?, b0?, step.sources[2], a1?, b1?];
    step.operation = operation;
    Some(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_factor_has_its_own_signedness() {
        let (a, b) = (0x01ff_0203, 0x0402_ff01);
        assert_eq!(sum_of_products(a, b, 8, [false, false]), 4 + 510 + 510 + 3);
        assert_eq!(sum_of_products(a, b, 8, [true, false]), 4 - 2 + 510 + 3);
        assert_eq!(sum_of_products(0xf0, 0xf0, 4, [true, true]), 1);
    }
}
