//! Finds which bundles and kernels a file's host code registers with the runtime.

mod entries;
mod image;
mod x86;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use entries::Tables;
use hip_toolchain::Result;
use image::{Image, Location};
use object::elf;
use x86::{Runtime, Tracer};

use crate::binary::container::{BUNDLE_SECTION, Binary, HostFile, offset_in};
use crate::binary::elf::Symbol;
use crate::binary::limits::NameBudget;
use crate::binary::names;

const WRAPPER_SECTIONS: [&[u8]; 2] = [b".hipFatBinSegment", b".nvFatBinSegment"];

/// The size of a fat binary wrapper: a 32-bit magic and version, a pointer to a bundle, and an
/// unused pointer.
const WRAPPER_BYTES: usize = 24;
const HIP_WRAPPER: u64 = 1 << 32 | 0x4849_5046;
const NVIDIA_DEVICE_LINKED_WRAPPER: u64 = 2 << 32 | 0x4662_43b1;

/// The prefixes of the symbols that only a device link defines.
const DEVICE_LINK_PREFIXES: [&[u8]; 2] = [b"__hip_fatbin", b"__cudaRegisterLinkedBinary"];

/// Everything that the host code of a whole file registers.
#[derive(Debug, Default)]
pub struct Registrations {
    /// The kernels registered with each bundle, by the bundle's offset in the file.
    pub kernels: BTreeMap<usize, BTreeSet<String>>,
    /// The offsets that HIP's wrappers point at.
    pub bundles: BTreeSet<usize>,
    /// The offsets of the fatbins that NVIDIA's device link made.
    pub device_linked_fatbins: HashSet<usize>,
    /// Symbols of the device link that nothing in the file defines, with the members that need them.
    pub unresolved: Vec<(Option<String>, String)>,
    /// Kernels in tables that no constructor registers.
    pub unregistered: BTreeSet<String>,
    /// How many translation units have a wrapper.
    pub units: usize,
    /// How many of those units have a constructor whose registrations could all be read.
    pub units_read: usize,
}

/// Where a wrapper's bundle is.
#[derive(Clone, Copy)]
enum Target<'a> {
    Offset(usize),
    Symbol(&'a [u8]),
}

/// One constructor's registrations, which may name things in other archive members.
struct Unit<'a> {
    bundle: Target<'a>,
    kernels: Vec<&'a str>,
    tables: Vec<&'a [u8]>,
}

/// Collects the registrations of all host files, and resolves symbols between them as a linker
/// would.
#[derive(Default)]
struct Collector<'a> {
    found: Registrations,
    units: Vec<Unit<'a>>,
    tables: HashMap<&'a [u8], Vec<&'a str>>,
    bundle_symbols: HashMap<&'a [u8], usize>,
    defined: HashSet<&'a [u8]>,
    needed: Vec<(Option<String>, &'a [u8])>,
}

/// Reads the wrappers, the constructors and the symbols of all the host code in `binary`.
pub fn registrations(binary: &Binary<'_>) -> Result<Registrations> {
    let mut collector = Collector::default();
    for host in &binary.hosts {
        let result = collector.read_host(binary.bytes, host);
        result.map_err(|error| match &host.member {
            Some(member) => error.within(member),
            None => error,
        })?;
    }
    collector.resolve()
}

impl<'a> Collector<'a> {
    fn read_host(&mut self, file: &[u8], host: &HostFile<'a>) -> Result<()> {
        let mut image = Image::load(host.bytes)?;
        let symbols = image.elf.all_symbols()?;
        for symbol in &symbols {
            self.read_symbol(file, host, &image, symbol);
        }
        let tables = Tables::of(&image);
        let has_wrappers = image
            .sections()
            .any(|(_, s)| WRAPPER_SECTIONS.contains(&s.name));
        if !has_wrappers && tables.iter().next().is_none() {
            return Ok(());
        }
        image.relocate()?;
        let mut strings = Strings {
            image: &image,
            budget: NameBudget::of_file(host.bytes.len()),
        };
        for table in tables.iter() {
            let kernels = strings.read(&table.kernels(&image))?;
            let known = self.tables.entry(table.name).or_default();
            known.extend(kernels.into_iter().flatten());
        }
        let wrappers = self.read_wrappers(file, &image);
        if image.elf.machine() == elf::EM_X86_64 && !wrappers.is_empty() {
            self.read_constructors(&mut strings, &symbols, &tables, wrappers)?;
        }
        Ok(())
    }

    fn read_symbol(
        &mut self,
        file: &[u8],
        host: &HostFile,
        image: &Image<'a>,
        symbol: &Symbol<'a>,
    ) {
        let name = symbol.name;
        let section = symbol.section.and_then(|at| image.elf.sections.get(at));
        if section.is_some_and(|section| section.name == BUNDLE_SECTION) {
            if let Some(Target::Offset(offset)) = target(file, image, image.location_of(symbol)) {
                self.bundle_symbols.insert(name, offset);
            }
        }
        if !DEVICE_LINK_PREFIXES.iter().any(|p| name.starts_with(p)) {
            return;
        }
        if symbol.is_undefined {
            self.needed.push((host.member.clone(), name));
        } else if symbol.binding != elf::STB_LOCAL {
            self.defined.insert(name);
        }
    }

    /// Returns the bundle of each of HIP's wrappers, by the wrapper's address.
    fn read_wrappers(
        &mut self,
        file: &[u8],
        image: &Image<'a>,
    ) -> HashMap<Location<'a>, Target<'a>> {
        let mut wrappers = HashMap::new();
        for (start, section) in image.sections() {
            if !WRAPPER_SECTIONS.contains(&section.name) {
                continue;
            }
            for offset in (0..section.bytes.len()).step_by(WRAPPER_BYTES) {
                let address = start.wrapping_add(offset as u64);
                let pointer = image.pointer_at(address.wrapping_add(8));
                let bundle = pointer.and_then(|location| target(file, image, location));
                match (image.number_at(address), bundle) {
                    (Some(HIP_WRAPPER), _) => {
                        self.found.units += 1;
                        wrappers.extend(bundle.map(|bundle| (Location::Address(address), bundle)));
                        if let Some(Target::Offset(offset)) = bundle {
                            self.found.bundles.insert(offset);
                        }
                    }
                    (Some(NVIDIA_DEVICE_LINKED_WRAPPER), Some(Target::Offset(offset))) => {
                        self.found.device_linked_fatbins.insert(offset);
                    }
                    _ => {}
                }
            }
        }
        wrappers
    }

    fn read_constructors(
        &mut self,
        strings: &mut Strings<'_, 'a>,
        symbols: &[Symbol<'a>],
        tables: &Tables<'a>,
        mut unread: HashMap<Location<'a>, Target<'a>>,
    ) -> Result<()> {
        let image = strings.image;
        let runtime = |s: &Symbol<'a>| Some((image.location_of(s), Runtime::named(s.name)?));
        let mut tracer = Tracer::new(image, symbols.iter().filter_map(runtime).collect());
        let mut handles = HashMap::new();
        for trace in constructors(image).map_while(|address| tracer.trace(address)) {
            // If one function registers two wrappers, its kernels cannot be assigned to either.
            let only_wrapper = trace.wrappers.first().filter(|_| trace.wrappers.len() == 1);
            let Some(own) = only_wrapper.and_then(|wrapper| unread.remove(wrapper)) else {
                continue;
            };
            // Units that share a handle all register with the bundle of the first one to run.
            let shared = trace.handle.map(|slot| *handles.entry(slot).or_insert(own));
            let tables = tables.looped_over(&trace.references);
            let kernels = match tables.is_empty() {
                true => strings.read(&trace.kernels)?,
                false => Vec::new(),
            };
            self.found.units_read += usize::from(!kernels.contains(&None));
            self.units.push(Unit {
                bundle: shared.unwrap_or(own),
                kernels: kernels.into_iter().flatten().collect(),
                tables,
            });
        }
        Ok(())
    }

    fn resolve(mut self) -> Result<Registrations> {
        for (member, symbol) in self.needed {
            if !self.defined.contains(symbol) {
                let symbol = names::printable(symbol)?.to_owned();
                self.found.unresolved.push((member, symbol));
            }
        }
        for unit in self.units {
            let mut kernels = unit.kernels;
            kernels.extend(
                unit.tables
                    .iter()
                    .filter_map(|name| self.tables.remove(name))
                    .flatten(),
            );
            let offset = match unit.bundle {
                Target::Offset(offset) => Some(offset),
                Target::Symbol(name) => self.bundle_symbols.get(name).copied(),
            };
            if let Some(offset) = offset {
                let known = self.found.kernels.entry(offset).or_default();
                known.extend(kernels.into_iter().map(str::to_owned));
            }
        }
        if self.found.units_read == self.found.units {
            let left_over = self.tables.into_values().flatten();
            self.found.unregistered = left_over.map(str::to_owned).collect();
        }
        Ok(self.found)
    }
}

/// Reads kernels' names out of one host file.
struct Strings<'i, 'a> {
    image: &'i Image<'a>,
    budget: NameBudget,
}

impl<'a> Strings<'_, 'a> {
    fn read(&mut self, locations: &[Option<Location<'a>>]) -> Result<Vec<Option<&'a str>>> {
        let texts = locations
            .iter()
            .map(|location| self.image.string_at((*location)?));
        let mut checked = |text| names::printable(self.budget.spend(text)?);
        texts
            .map(|text| text.map(&mut checked).transpose())
            .collect()
    }
}

/// Returns the addresses of the functions in `.init_array`, in order.
fn constructors(image: &Image<'_>) -> impl Iterator<Item = u64> {
    let arrays = image
        .sections()
        .filter(|(_, s)| s.kind == elf::SHT_INIT_ARRAY);
    let slots = arrays.flat_map(|(start, section)| {
        (0..section.bytes.len() as u64 / 8).map(move |index| start.wrapping_add(8 * index))
    });
    slots.filter_map(|slot| match image.pointer_at(slot)? {
        Location::Address(address) => Some(address),
        Location::Import(_) => None,
    })
}

fn target<'a>(file: &[u8], image: &Image<'a>, location: Location<'a>) -> Option<Target<'a>> {
    match location {
        Location::Import(symbol) => Some(Target::Symbol(symbol)),
        Location::Address(address) => {
            Some(Target::Offset(offset_in(file, image.bytes_at(address)?)))
        }
    }
}
