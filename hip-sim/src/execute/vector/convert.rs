//! Conversions. To an integer they saturate and make a NaN 0, as Rust's `as` does.

use super::operation::{Operation, op};
use crate::execute::real::{BF16, F16, Float};
use crate::execute::value::{Value, pack};

pub fn find(name: &str) -> Option<Operation> {
    if name == "pack_b32_f16" {
        return op(pack::<F16>);
    }
    let byte = |shift: u32| op(move |a: u32| f32::from((a >> shift) as u8));
    match name
        .strip_prefix("cvt_")?
        .replace("pk_norm", "pknorm")
        .as_str()
    {
        "f16_f32" => op(|a: f32| F16::round(a.wide())),
        "f32_f16" => op(|a: F16| a.wide() as f32),
        "f32_bf16" => op(|a: BF16| f32::of_bits(a.bits() << 16)),
        "f32_f64" => op(|a: f64| a as f32),
        "f64_f32" => op(f32::wide),

        "f16_i16" => op(|a: i16| F16::round(a.into())),
        "f16_u16" => op(|a: u16| F16::round(a.into())),
        "f32_i32" => op(|a: i32| a as f32),
        "f32_u32" => op(|a: u32| a as f32),
        "f64_i32" => op(|a: i32| f64::from(a)),
        "f64_u32" => op(|a: u32| f64::from(a)),
        "f32_ubyte0" => byte(0),
        "f32_ubyte1" => byte(8),
        "f32_ubyte2" => byte(16),
        "f32_ubyte3" => byte(24),

        "i16_f16" => op(|a: F16| a.wide() as i16),
        "u16_f16" => op(|a: F16| a.wide() as u16),
        "i32_f32" => op(|a: f32| a as i32),
        "u32_f32" => op(|a: f32| a as u32),
        "i32_f64" => op(|a: f64| a as i32),
        "u32_f64" => op(|a: f64| a as u32),
        "flr_i32_f32" | "floor_i32_f32" => op(|a: f32| a.floor() as i32),
        "rpi_i32_f32" | "nearest_i32_f32" => op(|a: f32| (a.wide() + 0.5).floor() as i32),
        "i32_i16" => op(|a: i16| i32::from(a)),
        "u32_u16" => op(|a: u16| u32::from(a)),

        "pk_f16_f32" => both(|a: f32| F16::round(a.wide())),
        "pk_bf16_f32" => both(|a: f32| BF16::round(a.wide())),
        "pkrtz_f16_f32" | "pk_rtz_f16_f32" => both(|a: f32| F16::round_toward_zero(a.wide())),
        "pk_i16_f32" => both(|a: f32| a as i16),
        "pk_u16_f32" => both(|a: f32| a as u16),
        "pk_i16_i32" => both(|a: i32| a.clamp(-0x8000, 0x7fff) as i16),
        "pk_u16_u32" => both(|a: u32| a.min(0xffff) as u16),
        "pknorm_i16_f32" => both(|a: f32| normalised(a, 32767.0) as i16),
        "pknorm_u16_f32" => both(|a: f32| normalised(a, 65535.0) as u16),
        "pknorm_i16_f16" => both(|a: F16| normalised(a, 32767.0) as i16),
        "pknorm_u16_f16" => both(|a: F16| normalised(a, 65535.0) as u16),
        "norm_i16_f16" => op(|a: F16| normalised(a, 32767.0) as i16),
        "norm_u16_f16" => op(|a: F16| normalised(a, 65535.0) as u16),
        "off_f32_i4" => op(|a: i32| ((a << 28) >> 28) as f32 / 16.0),
        _ => None,
    }
}

/// Converts two sources into the halves of one register.
fn both<A: Value, B: Value>(convert: impl Fn(A) -> B + Send + Sync + 'static) -> Option<Operation> {
    op(move |a: A, b: A| pack(convert(a), convert(b)))
}

fn normalised(a: impl Float, one: f64) -> f64 {
    (a.wide().clamp(-1.0, 1.0) * one).round_ties_even()
}
