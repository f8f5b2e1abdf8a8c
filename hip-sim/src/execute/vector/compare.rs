//! Comparisons, which give a flag for each lane.

use super::operation::{Operation, op};
use crate::execute::bits::Relation;
use crate::execute::real::{F16, Float};
use crate::execute::value::Value;

pub fn find(name: &str) -> Option<Operation> {
    let name = name.strip_prefix("cmp_").or(name.strip_prefix("cmpx_"))?;
    let (test, ty) = name.split_once('_')?;
    match (test, ty) {
        ("class", "f16") => by_class::<F16, u16>(),
        ("class", "f32") => by_class::<f32, u32>(),
        ("class", "f64") => by_class::<f64, u32>(),
        (_, "f16") => by_relation::<F16>(test),
        (_, "f32") => by_relation::<f32>(test),
        (_, "f64") => by_relation::<f64>(test),
        (_, "i16") => by_relation::<i16>(test),
        (_, "i32") => by_relation::<i32>(test),
        (_, "i64") => by_relation::<i64>(test),
        (_, "u16") => by_relation::<u16>(test),
        (_, "u32") => by_relation::<u32>(test),
        (_, "u64") => by_relation::<u64>(test),
        _ => None,
    }
}

fn by_relation<T: Value>(name: &str) -> Option<Operation> {
    let relation = Relation::named(name)?;
    op(move |a: T, b: T| relation.holds(a, b))
}

fn by_class<T: Float + Value, Mask: Value>() -> Option<Operation> {
    let operation = op(|a: T, classes: Mask| (classes.bits() >> class(a)) & 1 == 1)?;
    Some(Operation {
        keeps_denormals: true,
        ..operation
    })
}

/// The classes are the signalling and the quiet NaNs, and then all others from -∞ to +∞.
#[inline]
fn class<T: Float>(a: T) -> u32 {
    let magnitude = a.raw() & !T::SIGN;
    let from_zero = u32::from(magnitude != 0)
        + u32::from(a.biased_exponent() != 0)
        + u32::from(magnitude == T::INFINITY_BITS);
    match (a.is_nan(), a.raw() & T::SIGN != 0) {
        (true, _) => u32::from(!a.is_signalling()),
        (false, true) => 5 - from_zero,
        (false, false) => 6 + from_zero,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_are_numbered_as_in_the_manuals() {
        let (signalling, denormal) = (f32::from_bits(0x7f80_0001), f32::from_bits(1));
        let infinity = f32::INFINITY;
        let values = [
            signalling,
            f32::NAN,
            -infinity,
            -1.0,
            -denormal,
            -0.0,
            0.0,
            denormal,
            1.0,
            infinity,
        ];
        assert_eq!(values.map(class), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    }
}
