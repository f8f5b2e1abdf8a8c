//! One arch's code: its format, its kernels and its symbols.

use std::collections::BTreeSet;
use std::fmt;

use hip_toolchain::Result;
use hip_toolchain::arch::Processor;
use hip_toolchain::format::bitcode;
use object::{LittleEndian as LE, elf};
use serde::Serialize;

use super::elf::{Elf, is_elf};
use super::metadata::{self, Resources};
use super::names::printable;
use super::symbols::{self, Binding, DeviceSymbol, SymbolKind, kernel_name};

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
    /// Nothing.
    Empty,
    /// None of these.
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
    /// What it is.
    pub format: Format,
    bytes: &'a [u8],
    elf: Option<Elf<'a>>,
}

impl<'a> Code<'a> {
    /// Tells the format from the contents.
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
            _ if bytes.starts_with(&[0x03, 0x02, 0x23, 0x07]) => Format::Spirv,
            _ if ptx_words(bytes).next() == Some(b".version") => Format::Ptx,
            _ => Format::Unknown,
        };
        Ok(Self { format, bytes, elf })
    }

    /// The arch that an ELF file's own header names. A host file has none.
    pub fn arch_of(elf: &Elf<'_>) -> Result<Option<String>> {
        Ok(match elf.machine() {
            elf::EM_AMDGPU => Some(match amd_arch(elf) {
                Some(arch) => arch,
                None => arch_from_metadata(elf)?,
            }),
            elf::EM_CUDA => Some(nvidia_arch(elf)),
            _ => None,
        })
    }

    /// The target ID in an AMD code object's header, unless the processor is newer than our table.
    pub fn amd_target(&self) -> Option<String> {
        self.amd_elf().and_then(amd_arch)
    }

    /// The version of an AMD code object.
    pub fn version(&self) -> Option<u16> {
        self.amd_elf().map(code_object_version)
    }

    /// The mangled names of its kernels in no order, where the format tells.
    pub fn kernels(&self) -> Result<Option<Vec<String>>> {
        let names: Vec<&[u8]> = match (self.format, &self.elf) {
            (Format::CodeObject | Format::Relocatable | Format::Cubin, Some(elf)) => {
                let symbols = elf.linking_symbols()?;
                symbols.iter().filter_map(kernel_name).collect()
            }
            (Format::Ptx, _) => ptx_kernels(self.bytes),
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

    /// What each kernel of an AMD code object takes and needs.
    pub fn resources(&self) -> Result<Vec<Resources>> {
        let notes = self.amd_elf().map(metadata::read).transpose()?;
        Ok(notes
            .into_iter()
            .flatten()
            .flat_map(|n| n.kernels)
            .collect())
    }

    /// Its kernels, functions and variables, by name. Of PTX, only the kernels.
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

    /// What a loader would have to find elsewhere for an AMD code object.
    pub fn undefined(&self) -> Result<BTreeSet<String>> {
        let Some(elf) = self.amd_elf() else {
            return Ok(BTreeSet::new());
        };
        // Being undefined is not enough: LLVM 15 leaves `__shared__` variables so, and unused.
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

    fn amd_elf(&self) -> Option<&Elf<'a>> {
        self.elf
            .as_ref()
            .filter(|elf| elf.machine() == elf::EM_AMDGPU)
    }
}

fn code_object_version(elf: &Elf<'_>) -> u16 {
    u16::from(elf.abi_version()) + 2
}

fn amd_arch(elf: &Elf<'_>) -> Option<String> {
    let processor = Processor::with_mach(elf.flags() as u8)?;
    let mut arch = processor.name.to_owned();
    for &feature in processor.features {
        let is_xnack = feature == "xnack";
        let setting = if code_object_version(elf) >= 4 {
            // Two bits: unsupported, any, off, on.
            ["", "", "-", "+"][(elf.flags() >> if is_xnack { 8 } else { 10 }) as usize & 3]
        } else {
            ["-", "+"][(elf.flags() >> if is_xnack { 8 } else { 9 }) as usize & 1]
        };
        if !setting.is_empty() {
            arch.extend([":", feature, setting]);
        }
    }
    Some(arch)
}

fn arch_from_metadata(elf: &Elf<'_>) -> Result<String> {
    let mut targets = metadata::read(elf)?
        .into_iter()
        .filter_map(|note| note.target);
    let named = targets.find_map(|target| Some(target.0.split_once("--")?.1.to_owned()));
    Ok(named.unwrap_or_else(|| format!("unknown-{:#04x}", elf.flags() as u8)))
}

fn nvidia_arch(elf: &Elf<'_>) -> String {
    // The fields moved with the ABI of CUDA 12.8.
    let (shift, arch_specific) = if elf.abi_version() < 8 {
        (0, 0x800)
    } else {
        (8, 0x8)
    };
    let suffix = if elf.flags() & arch_specific != 0 {
        "a"
    } else {
        ""
    };
    format!("sm_{}{suffix}", (elf.flags() >> shift) as u8)
}

/// The words of PTX, without its line comments.
fn ptx_words(ptx: &[u8]) -> impl Iterator<Item = &[u8]> {
    ptx.split(|&byte| byte == b'\n').flat_map(|line| {
        line.split(|&byte| byte.is_ascii_whitespace() || byte == b'(')
            .filter(|word| !word.is_empty())
            .take_while(|word| !word.starts_with(b"//"))
    })
}

fn ptx_kernels(ptx: &[u8]) -> Vec<&[u8]> {
    let (mut kernels, mut last_two) = (Vec::new(), [&b""[..]; 2]);
    for word in ptx_words(ptx) {
        if last_two[1] == b".entry" && last_two[0] != b".extern" {
            kernels.push(word);
        }
        last_two = [last_two[1], word];
    }
    kernels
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
