//! Atomic operations. They are the host's own, so they also hold against the host's threads.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::locate::{Places, Request};
use crate::decode::memory::{Address, Memory};
use crate::decode::operand::Vgpr;
use crate::execute::action::{Action, Stop, action};
use crate::execute::fault::{Access, Cause, Intent};
use crate::execute::real::{BF16, F16, Float, Nan};
use crate::execute::value::{Function, Value, pack, unpack};
use crate::execute::wave::{Wave, lanes_of};
use crate::gpu::Isa;

/// The new value, from the old one and the instruction's one or two operands.
struct Update {
    size: u32,
    operands: usize,
    apply: Box<dyn Fn([u64; 3]) -> u64 + Send + Sync>,
}

fn update<P, F: Function<P>>(function: F) -> Option<Update> {
    Some(Update {
        size: F::SOURCES[0].width() / 8,
        operands: F::SOURCES.len() - 1,
        apply: Box::new(move |values| function.apply(|index| values[index]).0),
    })
}

/// `name` lacks its prefix, and the words that do not change what it computes.
fn find(name: &str, flushes_f32: bool) -> Option<Update> {
    let (stem, ty) = name.rsplit_once('_').unwrap_or((name, ""));
    match (stem, ty) {
        ("add", "f32") if flushes_f32 => {
            update(|a: f32, b: f32| (a.flushed() + b.flushed()).flushed())
        }
        ("pk_add", "f16") => update(add_halves::<F16>),
        ("pk_add", "bf16") => update(add_halves::<BF16>),
        (_, "f32") | ("fmin" | "fmax" | "fcmpswap", "") => of_floats::<f32>(stem),
        (_, "f64") | ("fmin" | "fmax" | "fcmpswap", "x2") => of_floats::<f64>(stem),
        ("min", "i32") | ("smin", "") => update(i32::min),
        ("max", "i32") | ("smax", "") => update(i32::max),
        ("min", "i64") | ("smin", "x2") => update(i64::min),
        ("max", "i64") | ("smax", "x2") => update(i64::max),
        (_, "b32" | "u32" | "") => of_unsigned::<u32>(stem),
        (_, "b64" | "u64" | "x2") => of_unsigned::<u64>(stem),
        _ => None,
    }
}

fn add_halves<T: Float + Value>(a: u32, b: u32) -> u32 {
    let ([a0, a1], [b0, b1]) = (unpack::<T>(a), unpack::<T>(b));
    pack(
        T::round(a0.wide() + b0.wide()),
        T::round(a1.wide() + b1.wide()),
    )
}

fn of_floats<T: Float + Value>(stem: &str) -> Option<Update> {
    match stem {
        "add" => update(|old: T, x: T| T::round(old.wide() + x.wide())),
        "min" | "fmin" => update(|old: T, x: T| Nan::Loses.min(old, x)),
        "max" | "fmax" => update(|old: T, x: T| Nan::Loses.max(old, x)),
        _ => of_any::<T>(stem),
    }
}

fn of_unsigned<T: Value>(stem: &str) -> Option<Update> {
    let on_bits =
        |f: fn(u64, u64) -> u64| update(move |a: T, b: T| T::of_bits(f(a.bits(), b.bits())));
    match stem {
        "add" => on_bits(u64::wrapping_add),
        "sub" => on_bits(u64::wrapping_sub),
        "rsub" => on_bits(|old, x| x.wrapping_sub(old)),
        "csub" | "sub_clamp" => on_bits(u64::saturating_sub),
        "cond_sub" => on_bits(|old, x| old.checked_sub(x).unwrap_or(old)),
        "inc" => on_bits(|old, limit| if old >= limit { 0 } else { old + 1 }),
        "dec" => on_bits(|old, limit| {
            if old == 0 || old > limit {
                limit
            } else {
                old - 1
            }
        }),
        "min" | "umin" => on_bits(u64::min),
        "max" | "umax" => on_bits(u64::max),
        "and" => on_bits(|old, x| old & x),
        "or" => on_bits(|old, x| old | x),
        "xor" => on_bits(|old, x| old ^ x),
        "swap" | "wrxchg" | "storexchg" => on_bits(|_, x| x),
        "mskor" => {
            update(|old: T, mask: T, x: T| T::of_bits((old.bits() & !mask.bits()) | x.bits()))
        }
        _ => of_any::<T>(stem),
    }
}

fn of_any<T: Value>(stem: &str) -> Option<Update> {
    match stem {
        "cmpswap" | "fcmpswap" | "cmpstore" => {
            update(|old: T, new: T, expected: T| if old == expected { new } else { old })
        }
        // LDS had its operands the other way round until gfx11.
        "cmpst" => update(|old: T, expected: T, new: T| if old == expected { new } else { old }),
        _ => None,
    }
}

pub fn bind(name: &str, fields: &Memory, isa: Isa) -> Option<Action> {
    let is_lds = matches!(fields.address, Address::Lds(_));
    let name = if is_lds {
        name
    } else {
        name.strip_prefix("atomic_")?
    };
    let name = name.replace("_rtn", "").replace("_num", "");
    let update = find(&name, !is_lds && isa <= Isa::Gfx90a)?;
    let size = update.size;
    let second = if is_lds {
        fields.second_data
    } else {
        fields.data + size as Vgpr / 4
    };
    let operands = [
        fields.data,
        if update.operands == 2 {
            second
        } else {
            fields.data
        },
    ];
    let destination = fields.returns.then_some(fields.destination);
    let request = Request {
        address: fields.address,
        offset: fields.offset,
        size,
        intent: Intent::Atomic,
    };
    action(move |wave, block| {
        let mut places = Places::new();
        request.locate(wave, block, &mut places)?;
        for (lane, pointer) in places.iter() {
            if pointer as usize % size as usize != 0 {
                let access = Access {
                    intent: Intent::Atomic,
                    address: pointer as u64,
                    size,
                };
                return Err(Stop::fault_in(lane, Cause::Misaligned(access)));
            }
            let [x, y] = operands.map(|register| read(wave, register, lane, size));
            let new = |old| (update.apply)([old, x, y]);
            // SAFETY: the place was located for an atomic of this size, and is aligned.
            let old = unsafe { fetch_update(pointer, size, new) };
            block.traffic.has_written |= new(old) != old;
            if let Some(register) = destination {
                write(wave, register, lane, size, old);
            }
        }
        if let Some(register) = destination {
            for beyond_buffer in lanes_of(wave.exec() & !places.lanes()) {
                write(wave, register, beyond_buffer, size, 0);
            }
        }
        Ok(())
    })
}

fn read(wave: &Wave, register: Vgpr, lane: usize, size: u32) -> u64 {
    let word = |index: Vgpr| u64::from(wave.vgpr(register + index)[lane]);
    word(0) | if size == 8 { word(1) << 32 } else { 0 }
}

fn write(wave: &mut Wave, register: Vgpr, lane: usize, size: u32, value: u64) {
    for index in 0..size / 4 {
        wave.vgpr_mut(register + index as Vgpr)[lane] = (value >> (32 * index)) as u32;
    }
}

/// Returns the old value.
unsafe fn fetch_update(pointer: *mut u8, size: u32, new: impl Fn(u64) -> u64) -> u64 {
    // SAFETY: the caller vouches for the pointer.
    let (Ok(old) | Err(old)) = unsafe {
        match size {
            8 => AtomicU64::from_ptr(pointer.cast()).fetch_update(SeqCst, SeqCst, |x| Some(new(x))),
            _ => AtomicU32::from_ptr(pointer.cast())
                .fetch_update(SeqCst, SeqCst, |x| Some(new(x.into()) as u32))
                .map(u64::from)
                .map_err(u64::from),
        }
    };
    old
}
