//! One arch's code: its format, its kernels and its symbols.

pub mod header;
pub mod metadata;
pub mod symbols;

use std::collections::BTreeSet;
use std::fmt;

use hip_toolchain::Result;
use hip_toolchain::format::bundle::{LEFT_OUT_SUFFIX, LIMITED_FILE_MARKER};
use hip_toolchain::format::{bitcode, ptx};
use hip_toolchain::support::os;
use object::{LittleEndian as LE, elf};
use serde::Serialize;

use self::metadata::Resources;
use self::symbols::{Binding, DeviceSymbol, SymbolKind, kernel_name};
use crate::binary::elf::{Elf, is_elf};
use crate::binary::names::printable;

const SPIRV_MAGIC: u32 = 0x0723_0203;

/// What an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// AMD machine code that the runtime can load.
    CodeObject,
    /// AMD machine code that has not been linked.
    Relocatable,
    /// LLVM bitcode, which has not been linked.
    Bitcode,
    /// SPIR-V, which the runtime compiles as it loads it.
    Spirv,
    /// NVIDIA machine code.
    Cubin,
    /// PTX, which NVIDIA's driver compiles as it loads it.
    Ptx,
    /// An entry without any bytes.
    Empty,
    /// Any other content.
    Unknown,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::CodeObject => "code object",
            Self::Relocatable => "unlinked machine code",
            Self::Bitcode => "bitcode",
            Self::Spirv => "SPIR-V",
            Self::Cubin => "machine code",
            Self::Ptx => "PTX",
            Self::Empty => "empty",
            Self::Unknown => "unknown format",
        })
    }
}

/// One arch's code, parsed as far as its section table.
#[derive(Debug)]
pub struct Code<'a> {
    /// The format, as detected from the content.
    pub format: Format,
    bytes: &'a [u8],
    elf: Option<Elf<'a>>,
}

impl<'a> Code<'a> {
    /// Detects the format, and for ELF reads the section table.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let elf = is_elf(bytes).then(|| Elf::parse(bytes)).transpose()?;
        let format = match elf
            .as_ref()
            .map(|elf| (elf.machine(), elf.is_relocatable()))
        {
            Some((elf::EM_AMDGPU, false)) => Format::CodeObject,
            Some((elf::EM_AMDGPU, true)) => Format::Relocatable,
            Some((elf::EM_CUDA, _)) => Format::Cubin,
            _ if bytes.is_empty() => Format::Empty,
            _ if bitcode::is_bitcode(bytes) => Format::Bitcode,
            _ if bytes.starts_with(&SPIRV_MAGIC.to_le_bytes()) => Format::Spirv,
            _ if ptx::is_ptx(bytes) => Format::Ptx,
            _ => Format::Unknown,
        };
        Ok(Self { format, bytes, elf })
    }

    /// Returns the target ID in an AMD code object's header, unless the processor is newer than our
    /// table.
    pub fn amd_target(&self) -> Option<String> {
        self.amd_elf().and_then(header::amd_arch)
    }

    /// Returns the version of an AMD code object.
    pub fn version(&self) -> Option<u16> {
        self.amd_elf().map(header::code_object_version)
    }

    /// Returns the kernels' mangled names in no particular order, or `None` for a format whose
    /// kernels cannot be read.
    pub fn kernels(&self) -> Result<Option<Vec<String>>> {
        let names: Vec<&[u8]> = match (self.format, &self.elf) {
            (Format::CodeObject | Format::Relocatable | Format::Cubin, Some(elf)) => {
                let symbols = elf.linking_symbols()?;
                symbols.iter().filter_map(kernel_name).collect()
            }
            (Format::Ptx, _) => ptx::kernels(self.bytes),
            (Format::Bitcode, _) => {
                let symbols = symbols::of_bitcode(self.bytes)?.into_iter();
                let kernels = symbols.filter(|symbol| symbol.kind == SymbolKind::Kernel);
                return Ok(Some(kernels.map(|kernel| kernel.name).collect()));
            }
            _ => return Ok(None),
        };
        let names = names
            .into_iter()
            .map(|name| Ok(printable(name)?.to_owned()));
        names.collect::<Result<_>>().map(Some)
    }

    /// Returns the arguments and resource usage of each kernel of an AMD code object.
    pub fn resources(&self) -> Result<Vec<Resources>> {
        let notes = self.amd_elf().map(metadata::read).transpose()?;
        Ok(notes
            .into_iter()
            .flatten()
            .flat_map(|n| n.kernels)
            .collect())
    }

    /// Returns the kernels, functions and variables, sorted by name. For PTX, only the kernels.
    pub fn symbols(&self) -> Result<Vec<DeviceSymbol>> {
        let mut symbols = match (self.format, &self.elf) {
            (Format::CodeObject | Format::Relocatable | Format::Cubin, Some(elf)) => {
                symbols::of_elf(elf)?
            }
            (Format::Bitcode, _) => symbols::of_bitcode(self.bytes)?,
            _ => {
                let kernel = |name| DeviceSymbol {
                    name,
                    kind: SymbolKind::Kernel,
                    binding: Binding::Global,
                    address: None,
                    size: None,
                };
                self.kernels()?.into_iter().flatten().map(kernel).collect()
            }
        };
        symbols.sort();
        Ok(symbols)
    }

    /// Returns the undefined symbols that an AMD code object's relocations use.
    pub fn undefined(&self) -> Result<BTreeSet<String>> {
        let Some(elf) = self.amd_elf() else {
            return Ok(BTreeSet::new());
        };
        // Only symbols with a relocation count: LLVM 15 leaves `__shared__` variables as unused
        // undefined symbols.
        let mut used = BTreeSet::new();
        for section in elf.sections.iter().filter(|section| section.is_loaded) {
            let (relocations, _) = elf.relocations(section)?;
            used.extend(relocations.iter().map(|r| r.r_sym(LE, false) as usize));
        }
        let symbols = elf.linking_symbols()?;
        let used = used.into_iter().filter_map(|index| symbols.get(index));
        used.filter(|symbol| symbol.is_undefined && symbol.binding == elf::STB_GLOBAL)
            .map(|symbol| Ok(printable(symbol.name)?.to_owned()))
            .collect()
    }

    /// Returns the kernels and variables that `only_archs` has left out of an AMD code object.
    pub fn left_out(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for symbol in self
            .amd_elf()
            .map(Elf::all_symbols)
            .transpose()?
            .iter()
            .flatten()
        {
            if let Some(name) = symbol.name.strip_suffix(LEFT_OUT_SUFFIX.as_bytes()) {
                names.push(printable(name)?.to_owned());
            }
        }
        Ok(names)
    }

    /// Returns whether NVIDIA's code is, or has, that of a file which `only_archs` limits.
    pub fn has_limited_file(&self) -> bool {
        matches!(self.format, Format::Cubin | Format::Ptx)
            && os::find(self.bytes, LIMITED_FILE_MARKER.as_bytes()).is_some()
    }

    fn amd_elf(&self) -> Option<&Elf<'a>> {
        self.elf
            .as_ref()
            .filter(|elf| elf.machine() == elf::EM_AMDGPU)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_gives_the_kernels_that_it_defines() {
        let ptx = b"// .entry no\n.version 8.1\n.extern .entry other();\n.visible .entry k(\n){}\0";
        let code = Code::parse(ptx).unwrap();
        assert_eq!(code.format, Format::Ptx);
        assert_eq!(code.kernels().unwrap(), Some(["k".to_owned()].into()));
    }
}
