//! NVIDIA's real and virtual architectures.

use std::fmt;
use std::str::FromStr;

use super::products;
use crate::error::{Error, Result};

/// A compute capability, and which kinds of code to embed for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NvidiaArch {
    capability: u16,
    number: String,
    code: Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Code {
    Machine,
    Both,
    Ptx,
}

impl NvidiaArch {
    /// Returns the text after `sm_` or `compute_`, such as `90` or `90a`.
    pub fn number(&self) -> &str {
        &self.number
    }

    /// Returns the compute capability without any suffix: ten times the major version, plus the
    /// minor.
    pub fn capability(&self) -> u16 {
        self.capability
    }

    /// Whether machine code for exactly this arch is embedded.
    pub fn has_machine_code(&self) -> bool {
        self.code != Code::Ptx
    }

    /// Whether PTX is embedded, which the driver can compile for later GPUs.
    pub fn has_ptx(&self) -> bool {
        self.code != Code::Machine
    }

    /// If `other` has the same number, adds its kinds of code to this arch and returns true.
    pub(crate) fn merge(&mut self, other: &Self) -> bool {
        let same = self.number == other.number;
        if same && self.code != other.code {
            self.code = Code::Both;
        }
        same
    }

    /// Adds PTX to the code that is embedded.
    pub fn add_ptx(&mut self) {
        if self.code == Code::Machine {
            self.code = Code::Both;
        }
    }

    /// Returns the same arch with machine code alone.
    #[must_use]
    pub fn without_ptx(&self) -> Self {
        Self {
            code: Code::Machine,
            ..self.clone()
        }
    }

    /// Parses `86`, `8.6`, `9.0a`, or CMake's `86-real` and `86-virtual`.
    fn from_capability(text: &str, code: Code) -> Option<Self> {
        let (text, code) = match (text.split_once('-'), code) {
            (Some((number, "real")), Code::Machine) => (number, Code::Machine),
            (Some((number, "virtual")), Code::Machine) => (number, Code::Ptx),
            _ => (text, code),
        };
        match text.split_once('.') {
            Some((major, minor)) if minor.trim_end_matches(['a', 'f']).len() == 1 => {
                Self::new(&format!("{major}{minor}"), code)
            }
            _ => Self::new(text, code),
        }
    }

    fn new(number: &str, code: Code) -> Option<Self> {
        let digits = number.strip_suffix(['a', 'f']).unwrap_or(number);
        let capability = digits.parse().ok()?;
        let is_plain = digits.starts_with(|first| matches!(first, '1'..='9'));
        (is_plain && (30..300).contains(&capability)).then(|| Self {
            capability,
            number: number.to_owned(),
            code,
        })
    }
}

/// Accepts any letter case, and in place of `sm_86` a product, or the `86` and `8.6` of CMake and
/// PyTorch.
impl FromStr for NvidiaArch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        let (real, code) = match lower.strip_suffix("+ptx") {
            Some(real) => (real, Code::Both),
            None => (lower.as_str(), Code::Machine),
        };
        let arch = if let Some(number) = lower.strip_prefix("compute_") {
            Self::new(number, Code::Ptx)
        } else if let Some(number) = real.strip_prefix("sm_") {
            Self::new(number, code)
        } else if real.starts_with(|first: char| first.is_ascii_digit()) {
            Self::from_capability(real, code)
        } else {
            NVIDIA_PROCESSORS
                .iter()
                .find(|known| products::contains(known.products, real))
                .map(|known| Self {
                    code,
                    ..known.arch()
                })
        };
        arch.ok_or_else(|| {
            Error::arch(format!("`{text}` is not an NVIDIA arch"))
                .help("write `sm_90` for machine code, `compute_90` for PTX, or `sm_90+ptx`")
        })
    }
}

impl fmt::Display for NvidiaArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = &self.number;
        f.pad(&match self.code {
            Code::Machine => format!("sm_{number}"),
            Code::Both => format!("sm_{number}+ptx"),
            Code::Ptx => format!("compute_{number}"),
        })
    }
}

/// A known compute capability.
#[derive(Debug)]
pub struct NvidiaProcessor {
    capability: u16,
    /// Such as `hopper`.
    pub family: &'static str,
    products: &'static str,
}

impl NvidiaProcessor {
    /// Returns the arch for this processor's machine code.
    pub fn arch(&self) -> NvidiaArch {
        NvidiaArch {
            capability: self.capability,
            number: self.capability.to_string(),
            code: Code::Machine,
        }
    }

    /// Returns the product names that arch lists accept for this processor.
    pub fn products(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.products.split_whitespace()
    }
}

const fn row(capability: u16, family: &'static str, products: &'static str) -> NvidiaProcessor {
    NvidiaProcessor {
        capability,
        family,
        products,
    }
}

/// Every known compute capability, oldest first.
pub static NVIDIA_PROCESSORS: &[NvidiaProcessor] = &[
    row(50, "maxwell", "gtx750ti"),
    row(52, "maxwell", "m40 m60 gtx970 gtx980"),
    row(53, "maxwell", "jetsonnano"),
    row(60, "pascal", "p100"),
    row(61, "pascal", "p4 p40 gtx1060 gtx1070 gtx1080 gtx1080ti"),
    row(62, "pascal", "jetsontx2"),
    row(70, "volta", "v100 titanv"),
    row(72, "volta", "jetsonxavier"),
    row(75, "turing", "t4 rtx2060 rtx2070 rtx2080 rtx2080ti"),
    row(80, "ampere", "a30 a100"),
    row(86, "ampere", "a10 a40 rtx3060 rtx3070 rtx3080 rtx3090"),
    row(87, "ampere", "jetsonorin"),
    row(89, "ada", "l4 l40 l40s rtx4060 rtx4070 rtx4080 rtx4090"),
    row(90, "hopper", "h100 h200 gh200"),
    row(100, "blackwell", "b200 gb200"),
    row(103, "blackwell", "b300 gb300"),
    row(120, "blackwell", "rtx5060 rtx5070 rtx5080 rtx5090"),
    row(121, "blackwell", "gb10"),
];
