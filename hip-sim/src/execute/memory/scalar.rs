//! The instructions of the scalar memory unit: loads of scalar registers, and the clocks.

use super::transfer::Element;
use crate::decode::scalar::ScalarMemory;
use crate::device;
use crate::execute::action::{Action, Stop, action, on_wave};
use crate::execute::fault::{Access, Cause, Intent};
use crate::execute::value::{Type, Uniform};

/// The beginnings of the mnemonics that only concern caches.
const CACHE_CONTROLS: [&str; 5] = [
    "s_atc_probe",
    "s_buffer_prefetch",
    "s_dcache_",
    "s_gl1_inv",
    "s_prefetch",
];

pub fn bind(mnemonic: &str, fields: &ScalarMemory) -> Option<Action> {
    let data = fields.data;
    match mnemonic {
        "s_memtime" => on_wave(move |wave| wave.set_pair(data, device::now())),
        "s_memrealtime" => on_wave(move |wave| wave.set_pair(data, device::wall_clock())),
        _ if CACHE_CONTROLS
            .iter()
            .any(|start| mnemonic.starts_with(start)) =>
        {
            on_wave(|_| {})
        }
        _ => load(Element::named(mnemonic.strip_prefix("s_load_")?)?, fields),
    }
}

fn load(element: Element, fields: &ScalarMemory) -> Option<Action> {
    let ScalarMemory {
        data, base, offset, ..
    } = *fields;
    let register_offset = Uniform::new(fields.register_offset, Type::B32)?;
    let size = element.size;
    action(move |wave, block| {
        let offset = i64::from(offset) + i64::from(register_offset.read(wave) as u32);
        // The unit ignores the low bits that would misalign the address.
        let address = wave.pair(base).wrapping_add_signed(offset) & !u64::from(size.min(4) - 1);
        let Some(region) = block.tlb.find(address, size.into()) else {
            let intent = Intent::Read;
            return Err(Stop::fault(Cause::Unmapped(Access {
                intent,
                address,
                size,
            })));
        };
        let from = region.pointer(address);
        // SAFETY: the region holds `size` bytes there, and 16 registers follow any destination.
        unsafe {
            if size < 4 {
                wave.set_sgpr(data, element.read_narrow(from));
            } else {
                let to = &mut wave.sgprs[usize::from(data)..][..size as usize / 4];
                from.copy_to_nonoverlapping(to.as_mut_ptr().cast(), size as usize);
            }
        }
        Ok(())
    })
}
