//! The 16-bit floating-point types. Arithmetic on them is for kernels.

use std::fmt;

use crate::element::Element;

/// An IEEE 754 half: `__half`, `half` or `_Float16`.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Half(u16);

/// The upper half of an `f32`: `__hip_bfloat16`, `hip_bfloat16`, `__nv_bfloat16` or `__bf16`.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct BFloat16(u16);

impl Half {
    /// Returns the nearest value, and of two the even one.
    pub fn from_f32(value: f32) -> Self {
        let (sign, size) = ((value.to_bits() >> 16) as u16 & 0x8000, value.abs());
        let magnitude = if value.is_nan() {
            0x7e00
        } else if size < 1.0 / 16384.0 {
            // Subnormal values are multiples of 2^-24.
            (size * 16_777_216.0).round_ties_even() as u32
        } else {
            round_off(size.to_bits() - (112 << 23), 13).min(0x7c00)
        };
        Self(sign | magnitude as u16)
    }

    /// Returns the same value.
    pub fn to_f32(self) -> f32 {
        let (sign, magnitude) = (u32::from(self.0 & 0x8000) << 16, u32::from(self.0 & 0x7fff));
        let bits = match magnitude {
            ..0x400 => (magnitude as f32 / 16_777_216.0).to_bits(),
            0x7c00.. => 0x7f80_0000 | magnitude << 13,
            _ => (magnitude << 13) + (112 << 23),
        };
        f32::from_bits(sign | bits)
    }
}

impl BFloat16 {
    /// Returns the nearest value, and of two the even one.
    pub fn from_f32(value: f32) -> Self {
        match value.is_nan() {
            true => Self((value.to_bits() >> 16) as u16 | 0x40),
            false => Self(round_off(value.to_bits(), 16) as u16),
        }
    }

    /// Returns the same value.
    pub fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }
}

/// Drops the lowest bits. A carry into the exponent gives the right result too.
fn round_off(bits: u32, count: u32) -> u32 {
    (bits + (1 << (count - 1)) - 1 + (bits >> count & 1)) >> count
}

macro_rules! as_floats {
    ($($name:ident)*) => {$(
        impl $name {
            /// Returns the value with these bits.
            pub const fn from_bits(bits: u16) -> Self {
                Self(bits)
            }

            /// Returns its bits.
            pub const fn to_bits(self) -> u16 {
                self.0
            }
        }

        // SAFETY: all bit patterns are values.
        unsafe impl Element for $name {}

        impl From<$name> for f32 {
            fn from(value: $name) -> f32 {
                value.to_f32()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_f32().fmt(f)
            }
        }
    )*};
}

as_floats!(Half BFloat16);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_converts_back_and_halfway_values_go_to_the_even_one() {
        type Format = (fn(u16) -> f32, fn(f32) -> u16, u16);
        let formats: [Format; 2] = [
            (
                |bits| Half(bits).to_f32(),
                |value| Half::from_f32(value).0,
                0x7c00,
            ),
            (
                |bits| BFloat16(bits).to_f32(),
                |value| BFloat16::from_f32(value).0,
                0x7f80,
            ),
        ];
        for (widen, narrow, infinity) in formats {
            for bits in 0..infinity - 1 {
                let (low, high) = (widen(bits), widen(bits + 1));
                let middle = low + (high - low) / 2.0;
                assert_eq!(narrow(-low), 0x8000 | bits);
                assert_eq!(narrow(middle), bits + bits % 2);
                assert_eq!(narrow(f32::from_bits(middle.to_bits() + 1)), bits + 1);
            }
            assert_eq!(
                (narrow(f32::MAX), widen(infinity)),
                (infinity, f32::INFINITY)
            );
            assert!(widen(narrow(f32::NAN)).is_nan());
        }
        assert_eq!(
            (Half(0x3e00).to_f32(), Half(1).to_f32()),
            (1.5, 5.960_464_5e-8)
        );
    }
}
