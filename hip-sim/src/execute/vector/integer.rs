//! Integer and bit operations. A closure's flag is a carry, or the mask that selects.

use super::operation::{Operation, op};
use crate::execute::bits::{leading_sign_bits, position, signed_field, unsigned_field};
use crate::execute::value::{Value, unpack};

pub fn find(name: &str) -> Option<Operation> {
    let (stem, ty) = name.rsplit_once('_')?;
    let by_type = match ty {
        "u16" => ordering::<u16>(stem),
        "i16" => ordering::<i16>(stem),
        "u32" => ordering::<u32>(stem),
        "i32" => ordering::<i32>(stem),
        "b16" => bitwise::<u16>(stem),
        "b32" => bitwise::<u32>(stem),
        _ => None,
    };
    by_type
        .or_else(|| sums(name))
        .or_else(|| products(name))
        .or_else(|| shifts(name))
        .or_else(|| bytes(name))
}

fn ordering<T: Value + Ord>(stem: &str) -> Option<Operation> {
    match stem {
        "min" => op(|a: T, b: T| a.min(b)),
        "max" => op(|a: T, b: T| a.max(b)),
        "min3" => op(|a: T, b: T, c: T| a.min(b).min(c)),
        "max3" => op(|a: T, b: T, c: T| a.max(b).max(c)),
        "med3" => op(|a: T, b: T, c: T| a.min(b).max(a.max(b).min(c))),
        "minmax" => op(|a: T, b: T, c: T| a.min(b).max(c)),
        "maxmin" => op(|a: T, b: T, c: T| a.max(b).min(c)),
        _ => None,
    }
}

fn bitwise<T: Value>(stem: &str) -> Option<Operation> {
    match stem {
        "mov" => op(|a: T| a),
        "cndmask" => op(|a: T, b: T, takes_second: bool| if takes_second { b } else { a }),
        "not" => op(|a: T| T::of_bits(!a.bits())),
        "and" => op(|a: T, b: T| T::of_bits(a.bits() & b.bits())),
        "or" => op(|a: T, b: T| T::of_bits(a.bits() | b.bits())),
        "xor" => op(|a: T, b: T| T::of_bits(a.bits() ^ b.bits())),
        _ => None,
    }
}

/// `v_bitop3`. Bit 4a + 2b + c of `table` is the result for the bits a, b and c.
pub fn by_truth_table(name: &str, table: u8) -> Option<Operation> {
    let rows: [u32; 8] = std::array::from_fn(|row| u32::from((table >> row) & 1).wrapping_neg());
    let apply = move |a: u32, b: u32, c: u32| {
        let by_c = |row: usize| select(c, rows[row + 1], rows[row]);
        select(a, select(b, by_c(6), by_c(4)), select(b, by_c(2), by_c(0)))
    };
    match name {
        "bitop3_b32" => op(apply),
        _ => op(move |a: u16, b: u16, c: u16| apply(a.into(), b.into(), c.into()) as u16),
    }
}

/// The bits of `ones` where `mask` is set, and those of `zeros` elsewhere.
#[inline]
fn select(mask: u32, ones: u32, zeros: u32) -> u32 {
    (mask & ones) | (!mask & zeros)
}

#[inline]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let partial = a.wrapping_add(b);
    let sum = partial.wrapping_add(carry.into());
    (sum, (partial < a) | (sum < partial))
}

#[inline]
fn sub_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let difference = a.wrapping_sub(b).wrapping_sub(borrow.into());
    (difference, (a < b) | ((a == b) & borrow))
}

fn sums(name: &str) -> Option<Operation> {
    match name.replace("_nc_", "_").as_str() {
        "add_u16" | "add_i16" => op(u16::wrapping_add),
        "sub_u16" | "sub_i16" => op(u16::wrapping_sub),
        "subrev_u16" => op(|a: u16, b: u16| b.wrapping_sub(a)),
        "add_u32" | "add_i32" => op(u32::wrapping_add),
        "sub_u32" | "sub_i32" => op(u32::wrapping_sub),
        "subrev_u32" => op(|a: u32, b: u32| b.wrapping_sub(a)),
        "add3_u32" => op(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => op(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "add_co_u32" => op(|a, b| add_with_carry(a, b, false)),
        "sub_co_u32" => op(|a, b| sub_with_borrow(a, b, false)),
        "subrev_co_u32" => op(|a, b| sub_with_borrow(b, a, false)),
        "addc_co_u32" | "add_co_ci_u32" => op(add_with_carry),
        "subb_co_u32" | "sub_co_ci_u32" => op(sub_with_borrow),
        "subbrev_co_u32" | "subrev_co_ci_u32" => op(|a, b, borrow| sub_with_borrow(b, a, borrow)),
        "bcnt_u32_b32" => op(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "mbcnt_lo_u32_b32" => op(|mask: u32, b: u32, lane: u32| {
            (mask & lanes_below(lane) as u32)
                .count_ones()
                .wrapping_add(b)
        }),
        "mbcnt_hi_u32_b32" => op(|mask: u32, b: u32, lane: u32| {
            (mask & (lanes_below(lane) >> 32) as u32)
                .count_ones()
                .wrapping_add(b)
        }),
        _ => None,
    }
}

#[inline]
fn lanes_below(lane: u32) -> u64 {
    (1 << (lane % 64)) - 1
}

/// The product of the low 24 bits, unsigned.
#[inline]
fn mul_u24(a: u32, b: u32) -> u64 {
    u64::from(a & 0xff_ffff) * u64::from(b & 0xff_ffff)
}

/// The product of the low 24 bits, signed.
#[inline]
fn mul_i24(a: i32, b: i32) -> i64 {
    i64::from((a << 8) >> 8) * i64::from((b << 8) >> 8)
}

fn products(name: &str) -> Option<Operation> {
    match name {
        "mul_lo_u16" => op(u16::wrapping_mul),
        "mul_lo_u32" | "mul_lo_i32" => op(u32::wrapping_mul),
        "mul_hi_u32" => op(|a: u32, b: u32| ((a.bits() * b.bits()) >> 32) as u32),
        "mul_hi_i32" => op(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => op(|a, b| mul_u24(a, b) as u32),
        "mul_i32_i24" => op(|a, b| mul_i24(a, b) as i32),
        "mul_hi_u32_u24" => op(|a, b| (mul_u24(a, b) >> 32) as u32),
        "mul_hi_i32_i24" => op(|a, b| (mul_i24(a, b) >> 32) as i32),
        "mad_u16" | "mad_i16" | "mad_legacy_u16" | "mad_legacy_i16" => {
            op(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c))
        }
        "mad_u32_u16" => op(|a: u16, b: u16, c: u32| c.wrapping_add(u32::from(a) * u32::from(b))),
        "mad_i32_i16" => op(|a: i16, b: i16, c: i32| c.wrapping_add(i32::from(a) * i32::from(b))),
        "mad_u32_u24" => op(|a, b, c: u32| c.wrapping_add(mul_u24(a, b) as u32)),
        "mad_i32_i24" => op(|a, b, c: i32| c.wrapping_add(mul_i24(a, b) as i32)),
        "mad_u64_u32" | "mad_co_u64_u32" => op(|a: u32, b: u32, c: u64| {
            let sum = c.wrapping_add(a.bits() * b.bits());
            (sum, sum < c)
        }),
        // The flag is bit 64 of the signed sum.
        "mad_i64_i32" | "mad_co_i64_i32" => op(|a: i32, b: i32, c: i64| {
            let (sum, overflows) = c.overflowing_add(i64::from(a) * i64::from(b));
            (sum, (sum < 0) != overflows)
        }),
        _ => None,
    }
}

fn shifts(name: &str) -> Option<Operation> {
    match name {
        "mov_b64" => op(|a: u64| a),
        "lshlrev_b16" => op(|by: u16, a: u16| a.wrapping_shl(by.into())),
        "lshrrev_b16" => op(|by: u16, a: u16| a.wrapping_shr(by.into())),
        "ashrrev_i16" => op(|by: u16, a: i16| a.wrapping_shr(by.into())),
        "lshlrev_b32" => op(|by: u32, a: u32| a.wrapping_shl(by)),
        "lshrrev_b32" => op(|by: u32, a: u32| a.wrapping_shr(by)),
        "ashrrev_i32" => op(|by: u32, a: i32| a.wrapping_shr(by)),
        "lshlrev_b64" => op(|by: u32, a: u64| a.wrapping_shl(by)),
        "lshrrev_b64" => op(|by: u32, a: u64| a.wrapping_shr(by)),
        "ashrrev_i64" => op(|by: u32, a: i64| a.wrapping_shr(by)),
        "lshl_or_b32" => op(|a: u32, by: u32, c: u32| a.wrapping_shl(by) | c),
        "lshl_add_u32" => op(|a: u32, by: u32, c: u32| a.wrapping_shl(by).wrapping_add(c)),
        "lshl_add_u64" => op(|a: u64, by: u32, c: u64| (a << (by & 7)).wrapping_add(c)),
        "add_lshl_u32" => op(|a: u32, b: u32, by: u32| a.wrapping_add(b).wrapping_shl(by)),
        "alignbit_b32" => op(|a, b, by: u16| (joined(a, b) >> (by & 31)) as u32),
        "alignbyte_b32" => op(|a, b, by: u16| (joined(a, b) >> (8 * (by & 3))) as u32),
        "xnor_b32" => op(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => op(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => op(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => op(|a: u32, b: u32, c: u32| (a & b) | c),
        "bfi_b32" => op(select),
        "bfm_b32" => op(|width: u32, at: u32| (1_u32.wrapping_shl(width) - 1).wrapping_shl(at)),
        "bfe_u32" => op(|a: u32, at: u32, n: u32| unsigned_field(a.into(), at & 31, n & 31) as u32),
        "bfe_i32" => op(|a: i32, at: u32, n: u32| signed_field(a.into(), at & 31, n & 31) as i32),
        "bfrev_b32" => op(u32::reverse_bits),
        "ffbh_u32" | "clz_i32_u32" => op(|a: u32| position(a.leading_zeros(), 32)),
        "ffbl_b32" | "ctz_i32_b32" => op(|a: u32| position(a.trailing_zeros(), 32)),
        "ffbh_i32" | "cls_i32" => op(leading_sign_bits),
        _ => None,
    }
}

#[inline]
fn joined(high: u32, low: u32) -> u64 {
    (high.bits() << 32) | low.bits()
}

/// The sum of a function of each two bytes that are in the same place.
#[inline]
fn sum_of_bytes(a: u32, b: u32, function: impl Fn(u8, u8) -> u8) -> u32 {
    let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    pairs.map(|(a, b)| u32::from(function(a, b))).sum()
}

/// One byte of `v_perm_b32`.
#[inline]
fn permuted_byte(bytes: u64, selector: u8) -> u8 {
    match selector {
        0..=7 => (bytes >> (8 * selector)) as u8,
        8..=11 => ((bytes >> (16 * (selector - 8) + 15)) as u8 & 1).wrapping_neg(),
        12 => 0,
        _ => 0xff,
    }
}

fn bytes(name: &str) -> Option<Operation> {
    let both = |low: u8, high: u8| u16::from_le_bytes([low, high]);
    match name {
        "perm_b32" => op(|a, b, selectors: u32| {
            u32::from_le_bytes(
                selectors
                    .to_le_bytes()
                    .map(|s| permuted_byte(joined(a, b), s)),
            )
        }),
        "lerp_u8" => op(|a: u32, b: u32, rounding: u32| {
            let byte =
                |at: u32| (((a >> at) & 255) + ((b >> at) & 255) + ((rounding >> at) & 1)) / 2;
            byte(0) | (byte(8) << 8) | (byte(16) << 16) | (byte(24) << 24)
        }),
        "sad_u8" => op(|a, b, c: u32| c.wrapping_add(sum_of_bytes(a, b, u8::abs_diff))),
        "sad_hi_u8" => op(|a, b, c: u32| c.wrapping_add(sum_of_bytes(a, b, u8::abs_diff) << 16)),
        "msad_u8" => op(|a, b, c: u32| {
            c.wrapping_add(sum_of_bytes(
                a,
                b,
                |a, b| if b == 0 { 0 } else { a.abs_diff(b) },
            ))
        }),
        "sad_u16" => op(|a, b, c: u32| {
            let ([a0, a1], [b0, b1]) = (unpack::<u16>(a), unpack::<u16>(b));
            c.wrapping_add(u32::from(a0.abs_diff(b0)) + u32::from(a1.abs_diff(b1)))
        }),
        "sad_u32" => op(|a: u32, b: u32, c: u32| c.wrapping_add(a.abs_diff(b))),
        "sat_pk_u8_i16" => op(move |a| {
            let [low, high] = unpack::<i16>(a).map(|half| half.clamp(0, 255) as u8);
            both(low, high)
        }),
        "ashr_pk_u8_i32" => op(move |a: i32, b: i32, by: u32| {
            let [low, high] = [a, b].map(|x| x.wrapping_shr(by).clamp(0, 255) as u8);
            both(low, high)
        }),
        "ashr_pk_i8_i32" => op(move |a: i32, b: i32, by: u32| {
            let [low, high] = [a, b].map(|x| x.wrapping_shr(by).clamp(-128, 127) as u8);
            both(low, high)
        }),
        _ => None,
    }
}

/// The form of an operation under the `clamp` modifier.
pub fn find_saturating(name: &str) -> Option<Operation> {
    match name.replace("_nc_", "_").replace("_legacy_", "_").as_str() {
        "add_u16" => op(u16::saturating_add),
        "add_i16" => op(i16::saturating_add),
        "add_u32" => op(u32::saturating_add),
        "add_i32" => op(i32::saturating_add),
        "sub_u16" => op(u16::saturating_sub),
        "sub_i16" => op(i16::saturating_sub),
        "sub_u32" => op(u32::saturating_sub),
        "sub_i32" => op(i32::saturating_sub),
        "subrev_u16" => op(|a: u16, b: u16| b.saturating_sub(a)),
        "subrev_u32" => op(|a: u32, b: u32| b.saturating_sub(a)),
        "add_co_u32" => op(|a: u32, b: u32| (a.saturating_add(b), a > !b)),
        "sub_co_u32" => op(|a: u32, b: u32| (a.saturating_sub(b), a < b)),
        "subrev_co_u32" => op(|a: u32, b: u32| (b.saturating_sub(a), b < a)),
        "mad_u16" => op(|a: u16, b: u16, c: u16| a.saturating_mul(b).saturating_add(c)),
        "mad_i16" => op(|a: i16, b: i16, c: i16| {
            (i32::from(a) * i32::from(b) + i32::from(c)).clamp(-0x8000, 0x7fff) as i16
        }),
        "mad_u32_u24" => op(|a, b, c: u32| (mul_u24(a, b) + c.bits()).min(u32::MAX.into()) as u32),
        "mad_i32_i24" => op(|a, b, c: i32| {
            (mul_i24(a, b) + i64::from(c)).clamp(i32::MIN.into(), i32::MAX.into()) as i32
        }),
        _ => None,
    }
}
