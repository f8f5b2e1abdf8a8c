//! Conversions between f32 and the 8-bit formats, of which `fp8` has 4 bits of exponent and `bf8` 5.
//!
//! Those that round stochastically or take a scale are not supported.

use super::operands;
use super::operation::op;
use super::step::Step;
use crate::decode::vector::Vector;
use crate::execute::real::{Float, power_of_two};
use crate::execute::value::Value;
use crate::gpu::Isa;

const SIGN: u8 = 0x80;

#[derive(Clone, Copy)]
struct Format {
    mantissa_bits: u32,
    /// That of the least normal number.
    least_exponent: i32,
    /// The largest finite magnitude, as bits.
    largest: u8,
    has_infinity: bool,
    /// Whether its only NaN takes the place of -0, as on gfx942. Later GPUs have OCP's formats.
    is_fnuz: bool,
}

impl Format {
    fn new(is_bf8: bool, is_fnuz: bool) -> Self {
        let (mantissa_bits, bias, largest) = if is_bf8 { (2, 15, 0x7b) } else { (3, 7, 0x7e) };
        Self {
            mantissa_bits,
            least_exponent: 1 - bias - i32::from(is_fnuz),
            largest: if is_fnuz { 0x7f } else { largest },
            has_infinity: is_bf8 && !is_fnuz,
            is_fnuz,
        }
    }

    fn widen(self, bits: u8) -> f32 {
        let magnitude = bits & !SIGN;
        // The least normal numbers are as far apart as denormals.
        let doublings = (magnitude >> self.mantissa_bits).saturating_sub(1);
        let units = magnitude - (doublings << self.mantissa_bits);
        let exponent = self.least_exponent + i32::from(doublings) - self.mantissa_bits as i32;
        let value = match magnitude {
            _ if self.is_fnuz && bits == SIGN => f32::NAN,
            _ if magnitude <= self.largest => (f64::from(units) * power_of_two(exponent)) as f32,
            _ if self.has_infinity && magnitude == self.largest + 1 => f32::INFINITY,
            _ => f32::NAN,
        };
        if bits & SIGN == 0 { value } else { -value }
    }

    /// Rounds to the nearest. What is too large becomes infinite, or else a NaN.
    fn narrow(self, value: f32) -> u8 {
        let exponent = (value.biased_exponent() - f32::BIAS).max(self.least_exponent);
        let units = value.wide().abs() * power_of_two(self.mantissa_bits as i32 - exponent);
        let below = (exponent - self.least_exponent) << self.mantissa_bits;
        let magnitude = f64::from(below) + units.round_ties_even();
        let sign = if value.is_sign_negative() { SIGN } else { 0 };
        match (magnitude <= self.largest.into(), self.is_fnuz) {
            (true, true) if magnitude == 0.0 => 0,
            (true, _) => sign | magnitude as u8,
            (false, true) => SIGN,
            (false, false) if value.is_nan() => sign | 0x7f,
            (false, false) => sign | (self.largest + 1),
        }
    }
}

pub fn step(name: &str, fields: &Vector, isa: Isa) -> Option<Step> {
    let format = Format::new(name.contains("bf8"), isa == Isa::Gfx942);
    let mut fields = fields.clone();
    let operation = match name.replace("bf8", "fp8").as_str() {
        _ if fields.clamp || fields.omod != 0 => None,
        "cvt_f32_fp8" => {
            // On gfx12 `op_sel` picks the byte, with its two bits in reverse order.
            let shift = 8 * (std::mem::take(&mut fields.op_sel).reverse_bits() >> 6);
            op(move |a: u32| format.widen((a >> shift) as u8))
        }
        "cvt_pk_f32_fp8" => op(move |a: u16| {
            let [low, high] = a.to_le_bytes().map(|byte| format.widen(byte).bits());
            low | (high << 32)
        }),
        "cvt_pk_fp8_f32" => {
            op(move |a: f32, b: f32| u16::from_le_bytes([a, b].map(|x| format.narrow(x))))
        }
        _ => None,
    };
    operands::step(name, operation?, &fields, isa)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_has_its_known_range() {
        let known = [
            (false, false, 448.0, -9, 0x7f),
            (true, false, 57344.0, -16, 0x7c),
            (false, true, 240.0, -10, 0x80),
            (true, true, 57344.0, -17, 0x80),
        ];
        for (is_bf8, is_fnuz, largest, least, overflow) in known {
            let format = Format::new(is_bf8, is_fnuz);
            assert_eq!(format.widen(format.largest), largest);
            assert_eq!(format.widen(1).wide(), power_of_two(least));
            assert_eq!(format.narrow(2.0 * largest), overflow);
            assert!(format.widen(format.narrow(f32::NAN)).is_nan());
            for bits in (0..=255).filter(|bits| !format.widen(*bits).is_nan()) {
                assert_eq!(format.narrow(format.widen(bits)), bits);
            }
        }
    }
}
