//! The symbols of device code, in one form for machine code and bitcode.

use std::collections::BTreeSet;

use hip_toolchain::Result;
use hip_toolchain::format::bitcode::{self, Kind, Linkage};
use object::elf;
use serde::Serialize;

use crate::binary::elf::{Elf, Symbol};
use crate::binary::names::printable;

/// The symbol type of a kernel in code object version 2. Later versions mark a kernel with a
/// descriptor symbol, `NAME.kd`.
const STT_AMDGPU_HSA_KERNEL: u8 = 10;
const DESCRIPTOR_SUFFIX: &[u8] = b".kd";
const STO_CUDA_ENTRY: u8 = 0x10;

/// A symbol of device code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DeviceSymbol {
    /// Its mangled name.
    pub name: String,
    /// What the symbol names.
    pub kind: SymbolKind,
    /// The symbol's binding.
    pub binding: Binding,
    /// Its address, in machine code.
    pub address: Option<u64>,
    /// Its size, in machine code.
    pub size: Option<u64>,
}

/// What a [`DeviceSymbol`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SymbolKind {
    /// A `__global__` function.
    Kernel,
    /// A `__device__` function.
    Function,
    /// Any kind of data.
    Variable,
    /// Something that other device code has to define.
    Undefined,
}

/// The binding of a [`DeviceSymbol`], in ELF's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Binding {
    /// Visible to other files.
    Global,
    /// Visible to other files, and allowed to be missing or defined many times.
    Weak,
    /// Visible only within its own file.
    Local,
}

/// Returns the kernel's name, if `symbol` is a kernel or a kernel descriptor.
pub fn kernel_name<'a>(symbol: &Symbol<'a>) -> Option<&'a [u8]> {
    match symbol.kind {
        _ if symbol.is_undefined => None,
        elf::STT_OBJECT => symbol.name.strip_suffix(DESCRIPTOR_SUFFIX),
        elf::STT_FUNC if symbol.other & STO_CUDA_ENTRY != 0 => Some(symbol.name),
        STT_AMDGPU_HSA_KERNEL if symbol.section.is_some() => Some(symbol.name),
        _ => None,
    }
}

/// Returns the kernels, functions and variables of an ELF file, in no particular order.
pub fn of_elf(elf: &Elf<'_>) -> Result<Vec<DeviceSymbol>> {
    let table = elf.all_symbols()?;
    let kernels: BTreeSet<_> = table.iter().filter_map(kernel_name).collect();
    let mut symbols = Vec::new();
    for symbol in table.iter().filter(|symbol| !symbol.name.is_empty()) {
        let kind = match symbol.kind {
            _ if symbol.is_undefined => SymbolKind::Undefined,
            _ if kernels.contains(symbol.name) => SymbolKind::Kernel,
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_OBJECT if kernel_name(symbol).is_none() => SymbolKind::Variable,
            _ => continue,
        };
        symbols.push(DeviceSymbol {
            name: printable(symbol.name)?.to_owned(),
            kind,
            binding: match symbol.binding {
                elf::STB_LOCAL => Binding::Local,
                elf::STB_WEAK => Binding::Weak,
                _ => Binding::Global,
            },
            address: (!symbol.is_undefined).then_some(symbol.value),
            size: (!symbol.is_undefined).then_some(symbol.size),
        });
    }
    Ok(symbols)
}

/// Returns the kernels, functions and variables of LLVM bitcode, without LLVM's own `llvm.*` names.
pub fn of_bitcode(bytes: &[u8]) -> Result<Vec<DeviceSymbol>> {
    let mut symbols = bitcode::summarize(bytes)?.symbols;
    symbols.retain(|symbol| !symbol.name.is_empty() && !symbol.name.starts_with("llvm."));
    let convert = |symbol: bitcode::Symbol| {
        printable(symbol.name.as_bytes())?;
        Ok(DeviceSymbol {
            kind: match symbol.kind {
                _ if !symbol.defined => SymbolKind::Undefined,
                Kind::Kernel => SymbolKind::Kernel,
                Kind::Function | Kind::Alias => SymbolKind::Function,
                _ => SymbolKind::Variable,
            },
            binding: match symbol.linkage {
                Linkage::Local => Binding::Local,
                Linkage::Strong => Binding::Global,
                Linkage::Inline | Linkage::Weak => Binding::Weak,
            },
            name: symbol.name,
            address: None,
            size: None,
        })
    };
    symbols.into_iter().map(convert).collect()
}
