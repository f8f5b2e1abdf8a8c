//! The three instructions around the Newton iteration by which compilers divide.
//!
//! `div_scale` moves extreme operands to where the iteration meets no denormal or overflow,
//! `div_fmas` takes the last step and undoes that scaling, and `div_fixup` handles special values.

use super::float::ldexp;
use super::operation::{Operation, op};
use crate::execute::real::{F16, Float};

pub fn find(name: &str) -> Option<Operation> {
    match name {
        "div_scale_f32" => op(scale::<f32>),
        "div_scale_f64" => op(scale::<f64>),
        "div_fmas_f32" => op(last_step::<f32>),
        "div_fmas_f64" => op(last_step::<f64>),
        "div_fixup_f16" | "div_fixup_legacy_f16" => op(fix_up::<F16>),
        "div_fixup_f32" => op(fix_up::<f32>),
        "div_fixup_f64" => op(fix_up::<f64>),
        _ => None,
    }
}

/// The power of two by which operands are scaled.
fn scaling<T>() -> i32 {
    if size_of::<T>() == 4 { 64 } else { 128 }
}

/// Scales `value`, which is one of the other two. The flag says that the quotient is scaled.
#[inline]
fn scale<T: Float>(value: T, denominator: T, numerator: T) -> (T, bool) {
    let (d, n) = (denominator.wide(), numerator.wide());
    let scaled_if = |applies: bool, by: i32| if applies { ldexp(value, by) } else { value };
    let up = scaling::<T>();
    let gap = numerator.biased_exponent() - denominator.biased_exponent();
    let has_tiny_reciprocal = T::round(1.0 / d).biased_exponent() == 0;
    let has_tiny_quotient = T::round(n / d).biased_exponent() == 0;
    if n == 0.0 || d == 0.0 {
        (T::round(f64::NAN), false)
    } else if gap >= (T::BIAS + 1) / 4 * 3 {
        (scaled_if(value == denominator, up), true)
    } else if denominator.biased_exponent() == 0 {
        (scaled_if(true, up), false)
    } else if has_tiny_reciprocal && has_tiny_quotient {
        // The manuals print this one as a scaling up, which would overflow.
        (scaled_if(value == denominator, -up), true)
    } else if has_tiny_reciprocal {
        (scaled_if(true, -up), false)
    } else if has_tiny_quotient {
        (scaled_if(value == numerator, up), true)
    } else {
        let has_tiny_numerator = numerator.biased_exponent() <= T::MANTISSA_BITS as i32 + 1;
        (scaled_if(has_tiny_numerator, up), false)
    }
}

/// `a * b + quotient`, scaled back before it is rounded.
#[inline]
fn last_step<T: Float>(a: T, b: T, quotient: T, is_scaled: bool) -> T {
    let sum = a.fma(b, quotient);
    if !is_scaled {
        return sum;
    }
    if quotient.biased_exponent() > T::BIAS {
        return ldexp(sum, scaling::<T>());
    }
    // A denormal result is rounded a second time. That goes wrong only if the sum is halfway
    // between two of them, where what the first rounding lost has to break the tie.
    let result = ldexp(sum, -scaling::<T>());
    let off = (sum.wide() - ldexp(result, scaling::<T>()).wide()).abs();
    let is_tie = 2.0 * off == ldexp(T::from_raw(1), scaling::<T>()).wide();
    let lost = a.fma(b, T::round(quotient.wide() - sum.wide())).wide();
    if !is_tie || lost == 0.0 {
        return result;
    }
    let toward_lost = if (lost > 0.0) == (sum.wide() > 0.0) {
        1
    } else {
        -1
    };
    let nudged = T::from_raw(sum.raw().wrapping_add_signed(toward_lost));
    ldexp(nudged, -scaling::<T>())
}

#[inline]
fn fix_up<T: Float>(quotient: T, denominator: T, numerator: T) -> T {
    let (d, n) = (denominator.wide().abs(), numerator.wide().abs());
    let sign = (denominator.raw() ^ numerator.raw()) & T::SIGN;
    let gap = numerator.biased_exponent() - denominator.biased_exponent();
    let magnitude = if numerator.is_nan() {
        return numerator.quieted();
    } else if denominator.is_nan() {
        return denominator.quieted();
    } else if d == n && (d == 0.0 || d.is_infinite()) {
        return T::from_raw(T::SIGN | T::INFINITY_BITS | T::QUIET);
    } else if d == 0.0 || n.is_infinite() {
        T::INFINITY_BITS
    } else if d.is_infinite() || n == 0.0 || gap < -(T::BIAS + T::MANTISSA_BITS as i32) {
        0
    } else {
        // An overflow in the iteration leaves a NaN.
        (quotient.raw() & !T::SIGN).min(T::INFINITY_BITS)
    };
    T::from_raw(sign | magnitude)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sequence that LLVM emits for `n / d`.
    fn divide<T: Float>(n: T, d: T) -> T {
        let (one, minus) = (T::round(1.0), |x: T| T::round(-x.wide()));
        let ((scaled_d, _), (scaled_n, is_scaled)) = (scale(d, d, n), scale(n, d, n));
        let refine = |r: T| minus(scaled_d).fma(r, one).fma(r, r);
        let residual = |q: T| minus(scaled_d).fma(q, scaled_n);
        let mut reciprocal = refine(T::round(1.0 / scaled_d.wide()));
        if size_of::<T>() == 8 {
            reciprocal = refine(reciprocal);
        }
        let mut q = T::round(scaled_n.wide() * reciprocal.wide());
        if size_of::<T>() == 4 {
            q = residual(q).fma(reciprocal, q);
        }
        fix_up(last_step(residual(q), reciprocal, q, is_scaled), d, n)
    }

    fn agrees_with_the_cpu<T: Float + std::fmt::Debug>() {
        let mut state = 1_u64;
        let mut draw = || {
            state = state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            let bits = state ^ (state >> 29);
            // Half of the values have a short mantissa, which makes ties, zeros and infinities.
            let dropped = if bits & 1 == 0 {
                0
            } else {
                T::MANTISSA_BITS - 2
            };
            T::from_raw(bits >> 1 >> dropped << dropped ^ ((bits & 2) << 62))
        };
        for _ in 0..1_000_000 {
            let (n, d) = (draw(), draw());
            let (got, wanted) = (divide(n, d), T::round(n.wide() / d.wide()));
            let is_same = got.raw() == wanted.raw() || (got.is_nan() && wanted.is_nan());
            assert!(is_same, "{n:?} / {d:?} is {wanted:?}, not {got:?}");
        }
    }

    #[test]
    fn division_is_rounded_correctly_over_the_whole_range() {
        agrees_with_the_cpu::<f32>();
        agrees_with_the_cpu::<f64>();
    }
}
