//! Loads and stores of vector registers.

use super::locate::{Places, Request};
use crate::decode::memory::{Address, Memory};
use crate::decode::operand::Vgpr;
use crate::execute::action::{Action, action};
use crate::execute::fault::Intent;
use crate::execute::wave::{Wave, lanes_of};

/// What is moved for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub size: u32,
    pub is_signed: bool,
}

impl Element {
    /// By its word in a mnemonic, old or new.
    pub fn named(word: &str) -> Option<Self> {
        let (size, is_signed) = match word {
            "byte" | "ubyte" | "b8" | "u8" => (1, false),
            "sbyte" | "i8" => (1, true),
            "short" | "ushort" | "b16" | "u16" => (2, false),
            "sshort" | "i16" => (2, true),
            "dword" => (4, false),
            _ => match word.strip_prefix("dwordx") {
                Some(count) => (4 * count.parse::<u32>().ok()?, false),
                None => (word.strip_prefix('b')?.parse::<u32>().ok()? / 8, false),
            },
        };
        Some(Self { size, is_signed })
    }

    /// Reads an element of one or two bytes.
    ///
    /// # Safety
    /// The pointer must be valid for that many bytes.
    #[inline(always)]
    pub unsafe fn read_narrow(self, from: *const u8) -> u32 {
        // SAFETY: the caller vouches for the pointer.
        unsafe {
            match (self.size, self.is_signed) {
                (1, false) => from.read().into(),
                (1, true) => from.cast::<i8>().read() as u32,
                (_, false) => from.cast::<u16>().read_unaligned().into(),
                (_, true) => from.cast::<i16>().read_unaligned() as u32,
            }
        }
    }
}

/// A load or a store, as its mnemonic describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Transfer {
    intent: Intent,
    element: Element,
    /// For the `d16` forms, the shift of the half of the register that they use.
    half: Option<u32>,
    /// For the forms with two addresses, the elements in one unit of their offsets.
    stride: Option<u32>,
}

impl Transfer {
    fn named(name: &str) -> Option<Self> {
        let (mut intent, mut element, mut half, mut stride) = (None, None, None, None);
        for word in name.split('_') {
            match word {
                "load" | "read" | "read2" | "read2st64" => intent = Some(Intent::Read),
                "store" | "write" | "write2" | "write2st64" => intent = Some(Intent::Write),
                "d16" => half = Some(0),
                "hi" => half = Some(16),
                "2addr" | "stride64" => {}
                _ => element = Some(Element::named(word)?),
            }
            match word {
                "read2" | "write2" | "2addr" => stride = Some(1),
                "read2st64" | "write2st64" | "stride64" => stride = Some(64),
                _ => {}
            }
        }
        Some(Self {
            intent: intent?,
            element: element?,
            half,
            stride,
        })
    }
}

pub fn bind(name: &str, fields: &Memory) -> Option<Action> {
    let mut transfer = Transfer::named(name)?;
    let size = transfer.element.size;
    let is_load = transfer.intent == Intent::Read;
    let first = if is_load {
        fields.destination
    } else {
        fields.data
    };
    // The offset and the first register of each access.
    let parts: Vec<(i32, Vgpr)> = match (transfer.stride, fields.address) {
        (Some(stride), _) => {
            let second = if is_load {
                first + size as Vgpr / 4
            } else {
                fields.second_data
            };
            let offset = |shift: u32| ((fields.offset >> shift) & 255) * (stride * size) as i32;
            vec![(offset(0), first), (offset(8), second)]
        }
        // A buffer checks its range for each word by itself.
        (None, Address::Buffer(_)) if size > 4 => {
            transfer.element.size = 4;
            let word = |index: u32| (fields.offset + 4 * index as i32, first + index as Vgpr);
            (0..size / 4).map(word).collect()
        }
        (None, _) => vec![(fields.offset, first)],
    };
    let request = Request {
        address: fields.address,
        offset: 0,
        size: transfer.element.size,
        intent: transfer.intent,
    };
    match parts[..] {
        [a] => in_parts(transfer, request, [a]),
        [a, b] => in_parts(transfer, request, [a, b]),
        [a, b, c] => in_parts(transfer, request, [a, b, c]),
        [a, b, c, d] => in_parts(transfer, request, [a, b, c, d]),
        _ => None,
    }
}

fn in_parts<const N: usize>(
    transfer: Transfer,
    request: Request,
    parts: [(i32, Vgpr); N],
) -> Option<Action> {
    let run: unsafe fn(Transfer, &Places, &mut Wave, Vgpr) = match (transfer.intent, request.size) {
        (Intent::Read, 1 | 2) => load_narrow,
        (Intent::Read, 4) => load::<1>,
        (Intent::Read, 8) => load::<2>,
        (Intent::Read, 12) => load::<3>,
        (Intent::Read, 16) => load::<4>,
        (_, 1 | 2) => store_narrow,
        (_, 4) => store::<1>,
        (_, 8) => store::<2>,
        (_, 12) => store::<3>,
        (_, 16) => store::<4>,
        _ => return None,
    };
    action(move |wave, block| {
        // All parts are located first, since a load may overwrite its own address.
        let mut places: [Places; N] = std::array::from_fn(|_| Places::new());
        for ((offset, _), places) in parts.into_iter().zip(&mut places) {
            Request { offset, ..request }.locate(wave, block, places)?;
        }
        for ((_, register), places) in parts.into_iter().zip(&places) {
            // SAFETY: each place was located for this size and intent.
            unsafe { run(transfer, places, wave, register) };
        }
        Ok(())
    })
}

/// A vector of the host, whose aligned accesses are not torn.
#[cfg(target_arch = "x86_64")]
type Bits128 = std::arch::x86_64::__m128i;
#[cfg(target_arch = "aarch64")]
type Bits128 = std::arch::aarch64::uint32x4_t;

/// Copies words in one access where the shared side is aligned: kernels that signal each other
/// through 8 or 16 bytes rely on never seeing half of them.
#[inline(always)]
unsafe fn copy<const N: usize>(from: *const u8, to: *mut u8, is_load: bool) {
    #[inline(always)]
    unsafe fn whole<T>(from: *const u8, to: *mut u8, is_load: bool) {
        let (from, to) = (from.cast::<T>(), to.cast::<T>());
        // SAFETY: the caller vouches for both pointers, and for the shared one's alignment.
        unsafe {
            match is_load {
                true => to.write_unaligned(from.read_volatile()),
                false => to.write_volatile(from.read_unaligned()),
            }
        }
    }
    let shared = if is_load { from as usize } else { to as usize };
    // SAFETY: the caller vouches for both pointers.
    unsafe {
        match N {
            2 if shared % 8 == 0 => whole::<u64>(from, to, is_load),
            4 if shared % 16 == 0 => whole::<Bits128>(from, to, is_load),
            _ => to.copy_from_nonoverlapping(from, 4 * N),
        }
    }
}

unsafe fn load<const N: usize>(_: Transfer, places: &Places, wave: &mut Wave, first: Vgpr) {
    let beyond_buffer = wave.exec() & !places.lanes();
    let rows: [*mut u32; N] =
        std::array::from_fn(|i| wave.vgpr_mut(first + i as Vgpr).as_mut_ptr());
    // SAFETY: the caller vouches for the places, and each row has 64 lanes.
    unsafe {
        for (lane, from) in places.iter() {
            let mut words = [0_u32; N];
            copy::<N>(from, words.as_mut_ptr().cast(), true);
            for (row, word) in rows.iter().zip(words) {
                *row.add(lane) = word;
            }
        }
        for lane in lanes_of(beyond_buffer) {
            *rows[0].add(lane) = 0;
        }
    }
}

unsafe fn store<const N: usize>(_: Transfer, places: &Places, wave: &mut Wave, first: Vgpr) {
    let rows: [&[u32; 64]; N] = std::array::from_fn(|index| wave.vgpr(first + index as Vgpr));
    for (lane, to) in places.iter() {
        let words = rows.map(|row| row[lane]);
        // SAFETY: the caller vouches for the places.
        unsafe { copy::<N>(words.as_ptr().cast(), to, false) };
    }
}

unsafe fn load_narrow(transfer: Transfer, places: &Places, wave: &mut Wave, register: Vgpr) {
    let beyond_buffer = wave.exec() & !places.lanes();
    let (shift, mask) = transfer
        .half
        .map_or((0, u32::MAX), |shift| (shift, 0xffff << shift));
    let row = wave.vgpr_mut(register);
    for (lane, from) in places.iter() {
        // SAFETY: the caller vouches for the places.
        let value = unsafe { transfer.element.read_narrow(from) };
        row[lane] = (row[lane] & !mask) | ((value << shift) & mask);
    }
    for lane in lanes_of(beyond_buffer) {
        row[lane] &= !mask;
    }
}

unsafe fn store_narrow(transfer: Transfer, places: &Places, wave: &mut Wave, register: Vgpr) {
    let row = wave.vgpr(register);
    for (lane, to) in places.iter() {
        let value = row[lane] >> transfer.half.unwrap_or(0);
        // SAFETY: the caller vouches for the places.
        unsafe {
            match transfer.element.size {
                1 => to.write(value as u8),
                _ => to.cast::<u16>().write_unaligned(value as u16),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_and_new_mnemonics_name_the_same_transfers() {
        let pairs = [
            ("load_sbyte_d16_hi", "load_d16_hi_i8"),
            ("store_dwordx3", "store_b96"),
            ("read2st64_b64", "load_2addr_stride64_b64"),
            ("write2_b32", "store_2addr_b32"),
        ];
        for (old, new) in pairs {
            assert_eq!(Transfer::named(old).unwrap(), Transfer::named(new).unwrap());
        }
        for other in [
            "load_format_x",
            "load_lds_dword",
            "load_tr_b64",
            "load_block",
            "add_u32",
        ] {
            assert_eq!(Transfer::named(other), None);
        }
    }
}
