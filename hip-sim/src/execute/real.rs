//! The floating-point formats, and the rules that hold for all of them.

use std::cmp::Ordering;

/// An IEEE 754 binary format.
///
/// Arithmetic goes through `f64`. For sums, products, quotients and square roots of the narrower
/// formats, rounding twice that way gives the same result as rounding once.
pub trait Float: Copy + PartialOrd {
    const EXPONENT_BITS: u32;
    const MANTISSA_BITS: u32;
    const SIGN: u64 = 1 << (Self::EXPONENT_BITS + Self::MANTISSA_BITS);
    const INFINITY_BITS: u64 = Self::SIGN - (1 << Self::MANTISSA_BITS);
    const QUIET: u64 = 1 << (Self::MANTISSA_BITS - 1);
    const BIAS: i32 = (1 << (Self::EXPONENT_BITS - 1)) - 1;

    fn raw(self) -> u64;
    fn from_raw(bits: u64) -> Self;
    fn wide(self) -> f64;
    /// Rounds to the nearest, and a tie to even.
    fn round(value: f64) -> Self;

    /// `self * factor + addend`, rounded once. For 16 bits, `f64` has room for all that can matter.
    #[inline]
    fn fma(self, factor: Self, addend: Self) -> Self {
        Self::round(self.wide() * factor.wide() + addend.wide())
    }

    #[inline]
    fn biased_exponent(self) -> i32 {
        ((self.raw() & Self::INFINITY_BITS) >> Self::MANTISSA_BITS) as i32
    }

    #[inline]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    #[inline]
    fn is_signalling(self) -> bool {
        self.is_nan() && self.raw() & Self::QUIET == 0
    }

    #[inline]
    fn quieted(self) -> Self {
        Self::from_raw(self.raw() | Self::QUIET)
    }

    /// With a denormal replaced by the zero of its sign.
    #[inline]
    fn flushed(self) -> Self {
        match self.biased_exponent() {
            0 => Self::from_raw(self.raw() & Self::SIGN),
            _ => self,
        }
    }
}

macro_rules! native {
    ($ty:ty, $bits:ty, $exponent:literal, $mantissa:literal) => {
        impl Float for $ty {
            const EXPONENT_BITS: u32 = $exponent;
            const MANTISSA_BITS: u32 = $mantissa;
            #[inline]
            fn raw(self) -> u64 {
                self.to_bits().into()
            }
            #[inline]
            fn from_raw(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }
            #[inline]
            fn wide(self) -> f64 {
                self.into()
            }
            #[inline]
            fn round(value: f64) -> Self {
                value as Self
            }
            #[inline]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    };
}

native!(f32, u32, 8, 23);
native!(f64, u64, 11, 52);

/// A format of 16 bits.
#[derive(Clone, Copy, Debug)]
pub struct Half<const EXPONENT_BITS: u32>(u16);

pub type F16 = Half<5>;
pub type BF16 = Half<8>;

/// 2 to a power within the range of normal numbers.
#[inline]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + f64::BIAS) as u64) << f64::MANTISSA_BITS)
}

impl<const E: u32> Half<E> {
    pub fn from_bits(bits: u16) -> Self {
        Self(bits)
    }

    pub fn to_bits(self) -> u16 {
        self.0
    }

    pub fn round_toward_zero(value: f64) -> Self {
        let limit = Self::INFINITY_BITS - u64::from(value.is_finite());
        Self::rounded_by(f64::trunc, value, limit)
    }

    /// `limit` is the largest magnitude, as bits.
    #[inline]
    fn rounded_by(to_integer: impl Fn(f64) -> f64, value: f64, limit: u64) -> Self {
        let exponent = (value.biased_exponent() - f64::BIAS).clamp(1 - Self::BIAS, Self::BIAS + 1);
        let units = to_integer(value.abs() * power_of_two(Self::MANTISSA_BITS as i32 - exponent));
        // The leading 1 of a normal number's units adds the 1 that this exponent lacks.
        let below = ((exponent + Self::BIAS - 1) as u64) << Self::MANTISSA_BITS;
        let magnitude = match value.is_nan() {
            true => Self::INFINITY_BITS | Self::QUIET,
            false => (below + u64::from(units as u16)).min(limit),
        };
        Self::from_raw(magnitude | ((value.to_bits() >> 48) & Self::SIGN))
    }
}

impl<const E: u32> Float for Half<E> {
    const EXPONENT_BITS: u32 = E;
    const MANTISSA_BITS: u32 = 15 - E;

    #[inline]
    fn raw(self) -> u64 {
        self.0.into()
    }

    #[inline]
    fn from_raw(bits: u64) -> Self {
        Self(bits as u16)
    }

    #[inline]
    fn wide(self) -> f64 {
        let magnitude = self.raw() & (Self::SIGN - 1);
        let aligned = magnitude << (f64::MANTISSA_BITS - Self::MANTISSA_BITS);
        // With the exponent of normal numbers, a denormal is too large by the least of those.
        let rebias = |bits: u64| bits + (((f64::BIAS - Self::BIAS) as u64) << f64::MANTISSA_BITS);
        let value = match self.biased_exponent() {
            _ if magnitude >= Self::INFINITY_BITS => f64::from_bits(aligned | f64::INFINITY_BITS),
            0 => {
                let least_normal = 1 << f64::MANTISSA_BITS;
                f64::from_bits(rebias(aligned + least_normal)) - power_of_two(1 - Self::BIAS)
            }
            _ => f64::from_bits(rebias(aligned)),
        };
        f64::from_bits(value.to_bits() | ((self.raw() & Self::SIGN) << 48))
    }

    #[inline]
    fn round(value: f64) -> Self {
        Self::rounded_by(f64::round_ties_even, value, Self::INFINITY_BITS)
    }
}

impl<const E: u32> PartialEq for Half<E> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.wide() == other.wide()
    }
}

impl<const E: u32> PartialOrd for Half<E> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.wide().partial_cmp(&other.wide())
    }
}

/// What a minimum or maximum makes of a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nan {
    /// A quiet one is passed over and a signalling one wins, as in IEEE 754-2008.
    SignallingWins,
    /// As in IEEE 754-2019's `minimumNumber`.
    Loses,
    /// As in IEEE 754-2019's `minimum`.
    Wins,
}

impl Nan {
    #[inline]
    pub fn min<T: Float>(self, a: T, b: T) -> T {
        self.choose(a, b, a < b || (a == b && a.raw() & T::SIGN != 0))
    }

    #[inline]
    pub fn max<T: Float>(self, a: T, b: T) -> T {
        self.choose(a, b, a > b || (a == b && a.raw() & T::SIGN == 0))
    }

    #[inline]
    fn choose<T: Float>(self, a: T, b: T, takes_first: bool) -> T {
        let wins = |x: T| match self {
            Self::SignallingWins => x.is_signalling(),
            Self::Loses => false,
            Self::Wins => x.is_nan(),
        };
        if wins(a) || (a.is_nan() && b.is_nan()) {
            a.quieted()
        } else if wins(b) {
            b.quieted()
        } else if takes_first || b.is_nan() {
            a
        } else {
            b
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_have_their_known_values() {
        let known = [
            (0x3c00, 1.0),
            (0xc000, -2.0),
            (0x7bff, 65504.0),
            (0x0400, power_of_two(-14)),
            (0x0001, power_of_two(-24)),
            (0xfc00, f64::NEG_INFINITY),
        ];
        for (bits, value) in known {
            assert_eq!(F16::from_bits(bits).wide(), value);
        }
        for bits in (0..=u16::MAX).filter(|bits| !BF16::from_bits(*bits).is_nan()) {
            let value = f32::from_bits(u32::from(bits) << 16);
            assert_eq!(BF16::from_bits(bits).wide(), value.into());
            assert_eq!(BF16::round(value.into()).to_bits(), bits);
        }
    }

    #[test]
    fn every_tie_between_halves_rounds_to_even() {
        for bits in 0..0x7c00_u16 {
            let low = F16::from_bits(bits).wide();
            let high = F16::from_bits(bits + 1).wide().min(65536.0);
            let tie = (low + high) / 2.0;
            assert_eq!(F16::round(low).to_bits(), bits);
            assert_eq!(F16::round(tie).to_bits(), bits + bits % 2);
            assert_eq!(F16::round(tie * (1.0 - 1e-12)).to_bits(), bits);
            assert_eq!(F16::round(-tie * (1.0 + 1e-12)).to_bits(), 0x8001 + bits);
            assert_eq!(F16::round_toward_zero(high * (1.0 - 1e-12)).to_bits(), bits);
        }
        assert_eq!(F16::round(1e300).to_bits(), 0x7c00);
        assert_eq!(F16::round_toward_zero(1e300).to_bits(), 0x7bff);
        assert!(F16::round(f64::NAN).is_nan());
    }

    #[test]
    fn minima_differ_only_in_their_nans() {
        let signalling = f32::from_bits(0x7f80_0001);
        assert_eq!(Nan::SignallingWins.min(f32::NAN, 1.0), 1.0);
        assert!(Nan::SignallingWins.min(1.0, signalling).is_nan());
        assert_eq!(Nan::Loses.max(1.0, signalling), 1.0);
        assert!(Nan::Wins.max(f32::NAN, 1.0).is_nan());
        assert!(Nan::Loses.min(0.0_f32, -0.0).is_sign_negative());
        assert!(Nan::Loses.max(-0.0_f32, 0.0).is_sign_positive());
    }
}
