//! The arch and the code object version that a GPU's ELF header states.

use hip_toolchain::Result;
use hip_toolchain::arch::Processor;
use object::elf::{EM_AMDGPU, EM_CUDA};

use super::metadata;
use crate::binary::elf::Elf;

// Masks of `e_flags`, named as in LLVM's ELF.h.
const EF_AMDGPU_MACH: u32 = 0x0ff;
const EF_AMDGPU_FEATURE_XNACK_V3: u32 = 0x100;
const EF_AMDGPU_FEATURE_SRAMECC_V3: u32 = 0x200;
const EF_AMDGPU_FEATURE_XNACK_V4: u32 = 0x300;
const EF_AMDGPU_FEATURE_SRAMECC_V4: u32 = 0xc00;
const EF_CUDA_SM: u32 = 0xff;
const EF_CUDA_ACCELERATORS_V1: u32 = 0x800;
const EF_CUDA_SM_MASK: u32 = 0xff00;
const EF_CUDA_ACCELERATORS: u32 = 0x8;

/// The ABI version that CUDA 12.8 introduced, which moved the fields of `e_flags`.
const ELFABIVERSION_CUDA_V2: u8 = 8;

/// Returns the arch of a GPU's ELF file, or `None` for a host file.
pub fn arch(elf: &Elf<'_>) -> Result<Option<String>> {
    Ok(match elf.machine() {
        EM_AMDGPU => Some(match amd_arch(elf) {
            Some(arch) => arch,
            None => arch_from_metadata(elf)?,
        }),
        EM_CUDA => Some(nvidia_arch(elf)),
        _ => None,
    })
}

/// Returns an AMD code object's version. `ELFABIVERSION_AMDGPU_HSA_V2` is 0, and later ones count up.
pub fn code_object_version(elf: &Elf<'_>) -> u16 {
    u16::from(elf.abi_version()) + 2
}

/// Returns an AMD code object's target ID, or `None` if its processor is not a known one.
pub fn amd_arch(elf: &Elf<'_>) -> Option<String> {
    let processor = Processor::with_mach(flag_field(elf, EF_AMDGPU_MACH) as u8)?;
    let mut arch = processor.name.to_owned();
    for &feature in processor.features {
        let (mask_v3, mask_v4) = match feature {
            "xnack" => (EF_AMDGPU_FEATURE_XNACK_V3, EF_AMDGPU_FEATURE_XNACK_V4),
            _ => (EF_AMDGPU_FEATURE_SRAMECC_V3, EF_AMDGPU_FEATURE_SRAMECC_V4),
        };
        let setting = if code_object_version(elf) >= 4 {
            // The values are `UNSUPPORTED_V4`, `ANY_V4`, `OFF_V4` and `ON_V4`.
            ["", "", "-", "+"][flag_field(elf, mask_v4)]
        } else {
            ["-", "+"][flag_field(elf, mask_v3)]
        };
        if !setting.is_empty() {
            arch.extend([":", feature, setting]);
        }
    }
    Some(arch)
}

/// Names a processor that is newer than our table, by the `amdhsa.target` of its metadata.
fn arch_from_metadata(elf: &Elf<'_>) -> Result<String> {
    let mut targets = metadata::read(elf)?
        .into_iter()
        .filter_map(|note| note.target);
    let named = targets.find_map(|target| Some(target.0.split_once("--")?.1.to_owned()));
    Ok(named.unwrap_or_else(|| format!("unknown-{:#04x}", flag_field(elf, EF_AMDGPU_MACH))))
}

fn nvidia_arch(elf: &Elf<'_>) -> String {
    let (number, arch_specific) = match elf.abi_version() {
        ..ELFABIVERSION_CUDA_V2 => (EF_CUDA_SM, EF_CUDA_ACCELERATORS_V1),
        _ => (EF_CUDA_SM_MASK, EF_CUDA_ACCELERATORS),
    };
    let suffix = ["", "a"][flag_field(elf, arch_specific)];
    format!("sm_{}{suffix}", flag_field(elf, number))
}

/// Returns the bits of `e_flags` under `mask`, shifted down.
fn flag_field(elf: &Elf<'_>, mask: u32) -> usize {
    ((elf.flags() & mask) >> mask.trailing_zeros()) as usize
}
