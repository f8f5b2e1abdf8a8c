//! Reads NVIDIA's containers out of a linked file, without hip-build's parsers.

use std::fs;
use std::path::Path;

use hip_tests::plain_name;
use object::{Object, ObjectSection, ObjectSymbol};

const MAGIC: u64 = 0xba55_ed50;
const KIND_PTX: u64 = 1;

/// The machine code or PTX for one arch.
pub struct Image {
    /// `sm_80` or `compute_80`.
    pub arch: String,
    pub bytes: Vec<u8>,
}

fn number(bytes: &[u8], offset: usize, width: usize) -> u64 {
    let digits = bytes[offset..][..width].iter().rev();
    digits.fold(0, |number, &digit| number << 8 | u64::from(digit))
}

/// CUDA's own device runtime comes for every arch, and no test builds for this one.
const ONLY_IN_DEVICE_RUNTIME: &str = "sm_50";

/// The images of a run of containers, but for those of CUDA's device runtime.
pub fn images_in(mut bytes: &[u8]) -> Vec<Image> {
    let mut images = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        bytes = &bytes[start..];
        assert_eq!(number(bytes, 0, 4), MAGIC);
        let (mut entries, rest) =
            bytes[number(bytes, 6, 2) as usize..].split_at(number(bytes, 8, 8) as usize);
        let mut container = Vec::new();
        while !entries.is_empty() {
            let kind = if number(entries, 0, 2) == KIND_PTX {
                "compute"
            } else {
                "sm"
            };
            let arch = format!("{kind}_{}", number(entries, 28, 4));
            let (image, next) =
                entries[number(entries, 4, 4) as usize..].split_at(number(entries, 8, 8) as usize);
            container.push(Image {
                arch,
                bytes: image.to_vec(),
            });
            entries = next;
        }
        if container
            .iter()
            .all(|image| image.arch != ONLY_IN_DEVICE_RUNTIME)
        {
            images.append(&mut container);
        }
        bytes = rest;
    }
    images
}

/// The device code of a program or shared library.
pub struct DeviceCode {
    /// What the device link made.
    pub linked: Vec<Image>,
    /// What each file brought, which the driver links if nothing above fits the GPU.
    pub relocatable: Vec<Image>,
}

impl DeviceCode {
    pub fn of(file: &Path) -> Self {
        let bytes = fs::read(file).unwrap();
        let elf = object::File::parse(&*bytes).unwrap();
        let section = |name| {
            elf.section_by_name(name)
                .map_or(&[][..], |section| section.data().unwrap())
        };
        Self {
            linked: images_in(section(".nv_fatbin")),
            relocatable: images_in(section("__nv_relfatbin")),
        }
    }

    /// The archs that linked machine code is there for, sorted.
    pub fn machine_archs(&self) -> Vec<&str> {
        archs(self.linked.iter(), "sm_")
    }

    /// The archs that PTX is there for, sorted.
    pub fn ptx_archs(&self) -> Vec<&str> {
        archs(self.linked.iter().chain(&self.relocatable), "compute_")
    }

    fn images_for<'a>(&'a self, arch: &'a str) -> impl Iterator<Item = &'a Image> {
        self.linked.iter().filter(move |image| image.arch == arch)
    }

    /// The plain names of the kernels for this arch, sorted.
    pub fn kernels(&self, arch: &str) -> Vec<String> {
        let mut names: Vec<_> = self.images_for(arch).flat_map(Image::kernels).collect();
        names.sort();
        names
    }

    /// The image for this arch that holds the kernel.
    #[track_caller]
    pub fn image_of<'a>(&'a self, kernel: &str, arch: &'a str) -> &'a Image {
        let found = self
            .images_for(arch)
            .find(|image| image.kernels().iter().any(|name| name == kernel));
        found.unwrap_or_else(|| panic!("no `{kernel}` for {arch}"))
    }
}

fn archs<'a>(images: impl Iterator<Item = &'a Image>, prefix: &str) -> Vec<&'a str> {
    let mut archs: Vec<_> = images
        .map(|image| &*image.arch)
        .filter(|arch| arch.starts_with(prefix))
        .collect();
    archs.sort_unstable();
    archs.dedup();
    archs
}

impl Image {
    /// The plain names of its kernels.
    pub fn kernels(&self) -> Vec<String> {
        const STO_CUDA_ENTRY: u8 = 0x10;
        self.symbols(|symbol| {
            matches!(symbol.flags(), object::SymbolFlags::Elf { st_other, .. } if st_other & STO_CUDA_ENTRY != 0)
        })
    }

    /// Whether it defines a function or variable of this plain name.
    pub fn defines(&self, name: &str) -> bool {
        self.symbols(|_| true).iter().any(|defined| defined == name)
    }

    fn symbols(&self, is_wanted: impl Fn(&object::Symbol) -> bool) -> Vec<String> {
        let elf = object::File::parse(&*self.bytes).expect("an image is no cubin");
        let symbols = elf
            .symbols()
            .filter(|symbol| !symbol.is_undefined() && is_wanted(symbol));
        symbols
            .map(|symbol| plain_name(symbol.name().unwrap()))
            .collect()
    }
}
