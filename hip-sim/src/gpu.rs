//! The GPUs that can be simulated.

use std::fmt;
use std::str::FromStr;

/// The variable through which the launcher tells the preloaded library which GPU to be.
pub(crate) const GPU_VARIABLE: &str = "HIP_SIM_GPU";

/// An instruction set, named after its first processor, in the order of `opcodes.csv`'s columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Isa {
    Gfx900,
    Gfx904,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx1010,
    Gfx1011,
    Gfx1030,
    Gfx1100,
    Gfx1150,
    Gfx1200,
}

/// Each processor's name, instruction set, and the PCI device ID of a product that has it.
/// Runtime 5.2 knows a GPU by that ID alone.
const PROCESSORS: [(&str, Isa, u16); 33] = [
    ("gfx900", Isa::Gfx900, 0x687f),
    ("gfx902", Isa::Gfx900, 0x15dd),
    ("gfx904", Isa::Gfx904, 0x69a0),
    ("gfx906", Isa::Gfx906, 0x66af),
    ("gfx908", Isa::Gfx908, 0x738c),
    ("gfx909", Isa::Gfx900, UNLISTED),
    ("gfx90a", Isa::Gfx90a, 0x740f),
    ("gfx90c", Isa::Gfx900, 0x1636),
    ("gfx940", Isa::Gfx942, UNLISTED),
    ("gfx941", Isa::Gfx942, UNLISTED),
    ("gfx942", Isa::Gfx942, UNLISTED),
    ("gfx950", Isa::Gfx950, UNLISTED),
    ("gfx1010", Isa::Gfx1010, 0x731f),
    ("gfx1011", Isa::Gfx1011, 0x7360),
    ("gfx1012", Isa::Gfx1011, 0x7340),
    ("gfx1013", Isa::Gfx1010, 0x13fe),
    ("gfx1030", Isa::Gfx1030, 0x73bf),
    ("gfx1031", Isa::Gfx1030, 0x73df),
    ("gfx1032", Isa::Gfx1030, 0x73ff),
    ("gfx1033", Isa::Gfx1030, 0x163f),
    ("gfx1034", Isa::Gfx1030, 0x743f),
    ("gfx1035", Isa::Gfx1030, 0x164d),
    ("gfx1036", Isa::Gfx1030, UNLISTED),
    ("gfx1100", Isa::Gfx1100, UNLISTED),
    ("gfx1101", Isa::Gfx1100, UNLISTED),
    ("gfx1102", Isa::Gfx1100, UNLISTED),
    ("gfx1103", Isa::Gfx1100, UNLISTED),
    ("gfx1150", Isa::Gfx1150, UNLISTED),
    ("gfx1151", Isa::Gfx1150, UNLISTED),
    ("gfx1152", Isa::Gfx1150, UNLISTED),
    ("gfx1153", Isa::Gfx1150, UNLISTED),
    ("gfx1200", Isa::Gfx1200, UNLISTED),
    ("gfx1201", Isa::Gfx1200, UNLISTED),
];

/// A PCI device ID that is in no runtime's table, so that the runtime goes by the gfx version.
const UNLISTED: u16 = 0x7fff;

/// A GPU to simulate, parsed from a target ID such as `gfx1100` or `gfx90a:sramecc+:xnack-`.
///
/// A feature that the ID does not name is off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    pub(crate) processor: &'static str,
    pub(crate) isa: Isa,
    pub(crate) pci_id: u16,
    pub(crate) sramecc: Option<bool>,
    pub(crate) xnack: Option<bool>,
}

impl Gpu {
    /// The names of all the processors that can be simulated.
    pub fn processors() -> impl Iterator<Item = &'static str> {
        PROCESSORS.iter().map(|(name, ..)| *name)
    }
}

impl FromStr for Gpu {
    type Err = UnknownGpu;

    fn from_str(target_id: &str) -> Result<Self, UnknownGpu> {
        let mut parts = target_id.split(':');
        let name = parts.next().unwrap_or_default();
        let known = PROCESSORS.iter().find(|(known, ..)| *known == name);
        let &(processor, isa, pci_id) = known.ok_or(UnknownGpu::Processor(name.to_owned()))?;
        let has_sramecc = (Isa::Gfx906..=Isa::Gfx950).contains(&isa);
        let (mut sramecc, mut xnack) = (None, None);
        for feature in parts {
            let is_on = Some(feature.ends_with('+'));
            match feature {
                "sramecc+" | "sramecc-" if has_sramecc && sramecc.is_none() => sramecc = is_on,
                "xnack+" | "xnack-" if isa < Isa::Gfx1030 && xnack.is_none() => xnack = is_on,
                _ => return Err(UnknownGpu::Feature(processor, feature.to_owned())),
            }
        }
        Ok(Self {
            processor,
            isa,
            pci_id,
            sramecc,
            xnack,
        })
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.processor)?;
        for (feature, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(is_on) = setting {
                write!(f, ":{feature}{}", if is_on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

/// Why a text names no [`Gpu`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UnknownGpu {
    /// No processor of this name can be simulated.
    Processor(String),
    /// The processor has no such feature, or the feature is named twice.
    Feature(&'static str, String),
}

impl fmt::Display for UnknownGpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Processor(name) => {
                let known = Gpu::processors().collect::<Vec<_>>().join(", ");
                write!(f, "`{name}` cannot be simulated; name one of {known}")
            }
            Self::Feature(processor, feature) => write!(
                f,
                "{processor} cannot take the feature `{feature}`; a GPU that has `sramecc` or \
                 `xnack` takes each once, as in gfx90a:sramecc+:xnack-"
            ),
        }
    }
}

impl std::error::Error for UnknownGpu {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_id_is_printed_in_its_canonical_form() {
        let gpu: Gpu = "gfx90a:xnack-:sramecc+".parse().unwrap();
        assert_eq!(gpu.to_string(), "gfx90a:sramecc+:xnack-");
        assert_eq!("gfx1151".parse::<Gpu>().unwrap().isa, Isa::Gfx1150);
    }

    #[test]
    fn what_is_no_single_gpu_is_refused() {
        for name in ["", "gfx803", "gfx11-generic", "gfx90a,gfx1100", "sm_80"] {
            assert_eq!(name.parse::<Gpu>(), Err(UnknownGpu::Processor(name.into())));
        }
        for id in [
            "gfx1100:xnack+",
            "gfx900:sramecc+",
            "gfx90a:xnack",
            "gfx90a:xnack+:xnack-",
        ] {
            assert!(matches!(id.parse::<Gpu>(), Err(UnknownGpu::Feature(..))));
        }
    }
}
