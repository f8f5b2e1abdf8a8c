//! Floating-point arithmetic.
//!
//! Hardware computes reciprocals, roots, powers, logarithms and sines to about one unit in the
//! last place. Here they are rounded correctly, which is within that.

use std::f64::consts::TAU;

use super::operation::{Operation, op};
use crate::execute::real::{F16, Float, Nan, power_of_two};
use crate::execute::value::Value;
use crate::sys;

pub fn find(name: &str) -> Option<Operation> {
    let (stem, ty) = name.rsplit_once('_')?;
    let by_type = match ty {
        "f16" => of_any_width::<F16>(stem),
        "f32" => of_any_width::<f32>(stem),
        "f64" => of_any_width::<f64>(stem),
        _ => None,
    };
    of_one_width(name).or(by_type)
}

fn of_one_width(name: &str) -> Option<Operation> {
    // Under DirectX 9's rule, zero times anything is zero.
    let has_zero = |a: f32, b: f32| a == 0.0 || b == 0.0;
    match name {
        "mul_legacy_f32" | "mul_dx9_zero_f32" => {
            op(move |a, b| if has_zero(a, b) { 0.0 } else { a * b })
        }
        "fma_legacy_f32" | "fmac_legacy_f32" | "fma_dx9_zero_f32" | "fmac_dx9_zero_f32" => {
            op(move |a, b, c: f32| if has_zero(a, b) { c } else { a.fma(b, c) })
        }
        "mad_legacy_f32" | "mac_legacy_f32" => op(move |a, b, c| {
            if has_zero(a, b) {
                mad(0.0, 0.0, c)
            } else {
                mad(a, b, c)
            }
        }),
        "ldexp_f16" => op(|a: F16, by: i16| ldexp(a, by.into())),
        "ldexp_f32" => op(ldexp::<f32>),
        "ldexp_f64" => op(ldexp::<f64>),
        "frexp_exp_i16_f16" => op(|a: F16| frexp(a).1 as i16),
        "frexp_exp_i32_f32" => op(|a: f32| frexp(a).1),
        "frexp_exp_i32_f64" => op(|a: f64| frexp(a).1),
        "trig_preop_f64" => op(bits_of_two_over_pi),
        _ => None,
    }
}

fn of_any_width<T: Float + Value>(stem: &str) -> Option<Operation> {
    match stem {
        "add" => op(|a: T, b: T| T::round(a.wide() + b.wide())),
        "sub" => op(|a: T, b: T| T::round(a.wide() - b.wide())),
        "subrev" => op(|a: T, b: T| T::round(b.wide() - a.wide())),
        "mul" => op(|a: T, b: T| T::round(a.wide() * b.wide())),
        "fma" | "fmac" | "fmaak" | "fmamk" | "fma_legacy" => op(T::fma),
        "mad" | "mac" | "madak" | "madmk" | "mad_legacy" => op(mad::<T>),
        "trunc" => op(|a: T| T::round(a.wide().trunc())),
        "floor" => op(|a: T| T::round(a.wide().floor())),
        "ceil" => op(|a: T| T::round(a.wide().ceil())),
        "rndne" => op(|a: T| T::round(a.wide().round_ties_even())),
        "fract" => op(fract::<T>),
        "frexp_mant" => op(|a: T| frexp(a).0),
        "rcp" | "rcp_iflag" => transcendental::<T>(f64::recip),
        "sqrt" => transcendental::<T>(f64::sqrt),
        "rsq" => transcendental::<T>(|x| x.sqrt().recip()),
        "exp" => transcendental::<T>(f64::exp2),
        "log" => transcendental::<T>(f64::log2),
        // These two take their angle in turns.
        "sin" => op(|a: T| T::round((TAU * (a.wide() % 1.0)).sin())),
        "cos" => op(|a: T| T::round((TAU * (a.wide() % 1.0)).cos())),
        _ => match stem.strip_suffix("_num") {
            Some(stem) => ordering::<T>(stem, Nan::Loses),
            None if stem.contains("imum") => ordering::<T>(&stem.replace("imum", ""), Nan::Wins),
            None => ordering::<T>(stem, Nan::SignallingWins),
        },
    }
}

fn ordering<T: Float + Value>(stem: &str, nan: Nan) -> Option<Operation> {
    let (min, max) = (move |a: T, b| nan.min(a, b), move |a: T, b| nan.max(a, b));
    match stem {
        "min" => op(min),
        "max" => op(max),
        "min3" => op(move |a, b, c| min(min(a, b), c)),
        "max3" => op(move |a, b, c| max(max(a, b), c)),
        "minmax" => op(move |a, b, c| max(min(a, b), c)),
        "maxmin" => op(move |a, b, c| min(max(a, b), c)),
        "med3" => op(
            move |a: T, b: T, c: T| match a.is_nan() | b.is_nan() | c.is_nan() {
                true => min(min(a, b), c),
                false => max(min(a, b), min(max(a, b), c)),
            },
        ),
        _ => None,
    }
}

/// In f32, these instructions flush denormals whatever the mode.
fn transcendental<T: Float + Value>(
    function: impl Fn(f64) -> f64 + Send + Sync + 'static,
) -> Option<Operation> {
    let flush = |x: T| if size_of::<T>() == 4 { x.flushed() } else { x };
    op(move |a: T| flush(T::round(function(flush(a).wide()))))
}

/// A product and a sum that are each rounded, and that flush denormals whatever the mode.
#[inline]
pub fn mad<T: Float>(a: T, b: T, c: T) -> T {
    let product = T::round(a.flushed().wide() * b.flushed().wide()).flushed();
    T::round(product.wide() + c.flushed().wide()).flushed()
}

/// The distance above the floor, which stays below 1 where rounding would reach it.
#[inline]
fn fract<T: Float>(a: T) -> T {
    let (one, fraction) = (T::round(1.0), T::round(a.wide() - a.wide().floor()));
    if fraction == one {
        T::from_raw(one.raw() - 1)
    } else {
        fraction
    }
}

#[inline]
pub fn ldexp<T: Float>(a: T, by: i32) -> T {
    T::round(match by.unsigned_abs() < 1023 {
        true => a.wide() * power_of_two(by),
        false => sys::ldexp(a.wide(), by),
    })
}

/// A mantissa from ½ to 1, and its exponent. A zero, infinity or NaN is its own mantissa.
#[inline]
fn frexp<T: Float>(a: T) -> (T, i32) {
    let x = a.wide();
    if x == 0.0 || !x.is_finite() {
        return (a, 0);
    }
    let (x, scale) = if x.is_normal() {
        (x, 0)
    } else {
        (x * power_of_two(64), 64)
    };
    let mantissa = (x.to_bits() & !f64::INFINITY_BITS) | 0.5_f64.to_bits();
    (
        T::round(f64::from_bits(mantissa)),
        x.biased_exponent() - 1022 - scale,
    )
}

/// The first 1201 bits of 2/π after the point, as many as the hardware has.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529, 0xfc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041, 0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0, 0x0649_2eea_09d1_921c, 0xfe1d_eb1c_b129_a73e, 0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41, 0x3991_d639_8353_39f4, 0x9c84_5f8b_bdf9_283b, 0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f, 0x6d36_7ecf_27cb_09b7, 0x4f46_3f66_9e5f_ea2d, 0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea, 0x6bfb_5fb1_1f8d_5d08, 0x5603_3046_fc7b_0000,
];

/// A segment of 53 of the bits of 2/π that matter in reducing `angle`.
fn bits_of_two_over_pi(angle: f64, segment: u32) -> f64 {
    let exponent = angle.biased_exponent();
    let shift = 53 * (segment & 31) as i32 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(*TWO_OVER_PI.get(index as usize).unwrap_or(&0));
    let window = (word(shift / 64) << 64) | word(shift / 64 + 1);
    let bits = ((window << (shift % 64)) >> (128 - 53)) as u64;
    // For the largest angles, the segment is scaled up to keep it from being a denormal.
    ldexp(
        bits as f64,
        -53 - shift + if exponent >= 1968 { 128 } else { 0 },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frexp_undoes_ldexp_down_to_the_least_denormal() {
        assert_eq!(frexp(-12.0_f32), (-0.75, 4));
        assert_eq!(frexp(f64::from_bits(1)), (0.5, -1073));
        assert_eq!(ldexp(0.5, -1073), f64::from_bits(1));
        assert_eq!(frexp(f32::INFINITY), (f32::INFINITY, 0));
    }

    #[test]
    fn a_fraction_never_reaches_one() {
        assert_eq!(fract(-1e-30_f32), 1.0 - f32::EPSILON / 2.0);
        assert_eq!(fract(-1.25_f64), 0.75);
    }

    #[test]
    fn the_segments_add_up_to_two_over_pi() {
        let sum = bits_of_two_over_pi(1.0, 0) + bits_of_two_over_pi(1.0, 1);
        assert_eq!(sum, std::f64::consts::FRAC_2_PI);
    }
}
