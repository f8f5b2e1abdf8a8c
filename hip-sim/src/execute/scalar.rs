//! Scalar integer arithmetic. A closure's flag is the condition code, as a result and as a source.

use super::action::{Action, on_wave};
use super::bits::{Relation, leading_sign_bits, position, signed_field, unsigned_field};
use super::value::{Function, Outcome, Type, Uniform, Value, pack};
use super::wave::Wave;
use crate::decode::operand::{EXEC, M0, Operand, SCC, Sgpr};
use crate::decode::scalar::Scalar;

pub fn bind(mnemonic: &str, s: &Scalar) -> Option<Action> {
    let name = mnemonic.strip_prefix("s_")?;
    let (stem, ty) = name.rsplit_once('_')?;
    let by_width = match ty {
        "b32" => bitwise::<u32>(stem, s),
        "b64" => bitwise::<u64>(stem, s),
        _ => None,
    };
    by_width
        .or_else(|| compare(stem, ty, s))
        .or_else(|| arithmetic(name, s))
        .or_else(|| bit_fields(name, s))
}

fn op<P, F: Function<P>>(fields: &Scalar, function: F) -> Option<Action> {
    let sources = sources(fields, F::SOURCES)?;
    let destination = fields.destination;
    on_wave(move |wave| {
        let (value, flag) = function.apply(|index| sources[index].read(wave));
        if let Some(ty) = F::Outcome::VALUE {
            write(wave, destination, ty, value);
        }
        if F::Outcome::HAS_FLAG {
            wave.set_scc(flag);
        }
    })
}

fn sources(fields: &Scalar, types: &[Type]) -> Option<[Uniform; 3]> {
    let mut sources = [Uniform::Constant(0); 3];
    for (index, ty) in types.iter().enumerate() {
        sources[index] = Uniform::new(fields.sources[index], *ty)?;
    }
    Some(sources)
}

#[inline]
fn write(wave: &mut Wave, register: Sgpr, ty: Type, value: u64) {
    match ty.width() {
        64 => wave.set_pair(register, value),
        _ => wave.set_sgpr(register, value as u32),
    }
}

/// A result, and whether it is not zero.
#[inline]
fn tested<T: Value>(value: T) -> (T, bool) {
    (value, value.bits() != 0)
}

/// The same instruction, with its destination as its second source.
fn reading_destination(fields: &Scalar) -> Scalar {
    let [first, ..] = fields.sources;
    Scalar {
        sources: [first, Operand::Sgpr(fields.destination), Operand::Sgpr(SCC)],
        ..*fields
    }
}

fn arithmetic(name: &str, s: &Scalar) -> Option<Action> {
    let carried = |sum: u64| (sum as u32, sum >> 32 != 0);
    let shifted_add = |by: u32| {
        op(s, move |a: u32, b: u32| {
            carried((a.bits() << by) + b.bits())
        })
    };
    match name {
        "movk_i32" => op(s, |a: u32| a),
        "cmovk_i32" => bitwise::<u32>("cmov", s),
        "add_u32" | "add_co_u32" => op(s, u32::overflowing_add),
        "sub_u32" | "sub_co_u32" => op(s, u32::overflowing_sub),
        "add_i32" | "add_co_i32" | "addk_i32" | "addk_co_i32" => op(s, i32::overflowing_add),
        "sub_i32" | "sub_co_i32" => op(s, i32::overflowing_sub),
        "addc_u32" | "add_co_ci_u32" => op(s, move |a: u32, b: u32, carry: bool| {
            carried(a.bits() + b.bits() + carry.bits())
        }),
        "subb_u32" | "sub_co_ci_u32" => op(s, move |a: u32, b: u32, borrow: bool| {
            carried(a.bits().wrapping_sub(b.bits() + borrow.bits()))
        }),
        "lshl1_add_u32" => shifted_add(1),
        "lshl2_add_u32" => shifted_add(2),
        "lshl3_add_u32" => shifted_add(3),
        "lshl4_add_u32" => shifted_add(4),
        "add_nc_u64" => op(s, u64::wrapping_add),
        "sub_nc_u64" => op(s, u64::wrapping_sub),
        "mul_u64" => op(s, u64::wrapping_mul),
        "mul_i32" | "mulk_i32" => op(s, u32::wrapping_mul),
        "mul_hi_u32" => op(s, |a: u32, b: u32| ((a.bits() * b.bits()) >> 32) as u32),
        "mul_hi_i32" => op(s, |a: i32, b: i32| {
            ((i64::from(a) * i64::from(b)) >> 32) as i32
        }),
        "min_u32" => op(s, |a: u32, b: u32| (a.min(b), a < b)),
        "min_i32" => op(s, |a: i32, b: i32| (a.min(b), a < b)),
        "max_u32" => op(s, |a: u32, b: u32| (a.max(b), a >= b)),
        "max_i32" => op(s, |a: i32, b: i32| (a.max(b), a >= b)),
        "abs_i32" => op(s, |a: i32| tested(a.wrapping_abs())),
        "absdiff_i32" => op(s, |a: i32, b: i32| tested(a.wrapping_sub(b).wrapping_abs())),
        "ashr_i32" => op(s, |a: i32, by: u32| tested(a.wrapping_shr(by))),
        "ashr_i64" => op(s, |a: i64, by: u32| tested(a.wrapping_shr(by))),
        _ => None,
    }
}

fn bit_fields(name: &str, s: &Scalar) -> Option<Action> {
    let width = |field: u32| (field >> 16) & 127;
    let high = |a: u32| (a >> 16) as u16;
    match name {
        "bfe_u32" => op(s, move |a: u32, field: u32| {
            tested(unsigned_field(a.into(), field & 31, width(field)) as u32)
        }),
        "bfe_i32" => op(s, move |a: i32, field: u32| {
            tested(signed_field(a.into(), field & 31, width(field)) as i32)
        }),
        "bfe_u64" => op(s, move |a: u64, field: u32| {
            tested(unsigned_field(a, field & 63, width(field)))
        }),
        "bfe_i64" => op(s, move |a: i64, field: u32| {
            tested(signed_field(a, field & 63, width(field)))
        }),
        "sext_i32_i8" => op(s, |a: u32| i32::from(a as i8)),
        "sext_i32_i16" => op(s, |a: u32| i32::from(a as i16)),
        "clz_i32_u32" => bitwise::<u32>("flbit_i32", s),
        "clz_i32_u64" => bitwise::<u64>("flbit_i32", s),
        "flbit_i32" | "cls_i32" => op(s, leading_sign_bits),
        "flbit_i32_i64" | "cls_i32_i64" => {
            op(s, |a: i64| position((a ^ (a >> 63)).leading_zeros(), 64))
        }
        "pack_ll_b32_b16" => op(s, |a: u32, b: u32| pack(a as u16, b as u16)),
        "pack_lh_b32_b16" => op(s, move |a: u32, b: u32| pack(a as u16, high(b))),
        "pack_hl_b32_b16" => op(s, move |a: u32, b: u32| pack(high(a), b as u16)),
        "pack_hh_b32_b16" => op(s, move |a: u32, b: u32| pack(high(a), high(b))),
        "bitreplicate_b64_b32" => op(s, |a: u32| {
            (0..32).fold(0, |wide, bit| {
                wide | ((3 * ((a.bits() >> bit) & 1)) << (2 * bit))
            })
        }),
        _ => None,
    }
}

fn compare(stem: &str, ty: &str, s: &Scalar) -> Option<Action> {
    let name = stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpk_"))?;
    let relation = Relation::named(name)?;
    match ty {
        "u32" => op(s, move |a: u32, b: u32| relation.holds(a, b)),
        "i32" => op(s, move |a: i32, b: i32| relation.holds(a, b)),
        "u64" => op(s, move |a: u64, b: u64| relation.holds(a, b)),
        _ => None,
    }
}

/// A function of two bits, as the mask of all ones or all zeros that it gives for 00, 01, 10, 11.
#[derive(Clone, Copy)]
struct Logic([u64; 4]);

impl Logic {
    fn named(name: &str) -> Option<Self> {
        let function: fn(u64, u64) -> u64 = match name {
            "and" => |a, b| a & b,
            "or" => |a, b| a | b,
            "xor" => |a, b| a ^ b,
            "nand" => |a, b| !(a & b),
            "nor" => |a, b| !(a | b),
            "xnor" => |a, b| !(a ^ b),
            "andn1" | "and_not0" => |a, b| !a & b,
            "andn2" | "and_not1" => |a, b| a & !b,
            "orn1" | "or_not0" => |a, b| !a | b,
            "orn2" | "or_not1" => |a, b| a | !b,
            _ => return None,
        };
        Some(Self(
            [(0, 0), (0, !0), (!0, 0), (!0, !0)].map(|(a, b)| function(a, b)),
        ))
    }

    #[inline]
    fn of<T: Value>(self, a: T, b: T) -> T {
        let (a, b, [neither, second, first, both]) = (a.bits(), b.bits(), self.0);
        T::of_bits((!a & !b & neither) | (!a & b & second) | (a & !b & first) | (a & b & both))
    }
}

/// The instructions that come in both 32 and 64 bits.
fn bitwise<T: Value>(stem: &str, s: &Scalar) -> Option<Action> {
    let width = T::TYPE.width();
    let not = |a: T| T::of_bits(!a.bits());
    let bit = move |index: u32| 1_u64 << (index % width);
    let trailing_zeros = move |a: T| position(a.bits().trailing_zeros().min(width), width);
    match stem {
        "mov" => op(s, |a: T| a),
        "cmov" => bitwise::<T>("cselect", &reading_destination(s)),
        "cselect" => op(s, |a: T, b: T, scc: bool| if scc { a } else { b }),
        "not" => op(s, move |a: T| tested(not(a))),
        "lshl" => op(s, move |a: T, by: u32| {
            tested(T::of_bits(a.bits() << (by % width)))
        }),
        "lshr" => op(s, move |a: T, by: u32| {
            tested(T::of_bits(a.bits() >> (by % width)))
        }),
        "brev" => op(s, move |a: T| {
            T::of_bits(a.bits().reverse_bits() >> (64 - width))
        }),
        "bfm" => op(s, move |size: u32, at: u32| {
            T::of_bits((bit(size) - 1) << (at % width))
        }),
        "bcnt0_i32" => op(s, move |a: T| tested(not(a).bits().count_ones())),
        "bcnt1_i32" => op(s, |a: T| tested(a.bits().count_ones())),
        "ff0_i32" => op(s, move |a: T| trailing_zeros(not(a))),
        "ff1_i32" | "ctz_i32" => op(s, trailing_zeros),
        "flbit_i32" => op(s, move |a: T| {
            position(a.bits().leading_zeros() + width - 64, width)
        }),
        "bitcmp0" => op(s, move |a: T, index: u32| a.bits() & bit(index) == 0),
        "bitcmp1" => op(s, move |a: T, index: u32| a.bits() & bit(index) != 0),
        "bitset0" => op(&reading_destination(s), move |index: u32, a: T| {
            T::of_bits(a.bits() & !bit(index))
        }),
        "bitset1" => op(&reading_destination(s), move |index: u32, a: T| {
            T::of_bits(a.bits() | bit(index))
        }),
        "movrels" | "movreld" => move_indexed(stem == "movrels", T::TYPE, s),
        _ => match stem.rsplit_once('_') {
            Some((logic, "saveexec")) => set_exec::<T>(Logic::named(logic)?, true, s),
            Some((logic, "wrexec")) => set_exec::<T>(Logic::named(logic)?, false, s),
            _ => {
                let logic = Logic::named(stem)?;
                op(s, move |a: T, b: T| tested(logic.of(a, b)))
            }
        },
    }
}

/// Combines the source with EXEC. The destination gets the old EXEC, or else the new one.
fn set_exec<T: Value>(logic: Logic, saves_old: bool, s: &Scalar) -> Option<Action> {
    let (source, destination) = (Uniform::new(s.sources[0], T::TYPE)?, s.destination);
    on_wave(move |wave| {
        let old = T::of_bits(wave.pair(EXEC));
        let new = logic.of(T::of_bits(source.read(wave)), old);
        write(
            wave,
            destination,
            T::TYPE,
            if saves_old { old } else { new }.bits(),
        );
        write(wave, EXEC, T::TYPE, new.bits());
        wave.set_scc(new.bits() != 0);
    })
}

/// A move whose source or destination is M0 registers further on. Beyond the last register, a
/// source is `s0` and a destination is not written.
fn move_indexed(indexes_source: bool, ty: Type, s: &Scalar) -> Option<Action> {
    const SGPRS: u32 = 106;
    let (source, destination) = (Uniform::new(s.sources[0], ty)?, s.destination);
    let indexed = |wave: &Wave, register: Sgpr| {
        let number = u32::from(register).saturating_add(wave.sgpr(M0));
        (number < SGPRS).then_some(number as Sgpr)
    };
    match (indexes_source, source) {
        (true, Uniform::Sgpr(source)) => on_wave(move |wave| {
            let value = wave.pair(indexed(wave, source).unwrap_or(0));
            write(wave, destination, ty, value);
        }),
        (true, Uniform::Constant(_)) => None,
        (false, _) => on_wave(move |wave| {
            if let Some(destination) = indexed(wave, destination) {
                write(wave, destination, ty, source.read(wave));
            }
        }),
    }
}
