//! The types of a random program, named as in `prelude.h`.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    Bfloat,
}

/// A scalar, or a vector of at most 16 bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
    pub lanes: u32,
}

pub const U32: Type = Type::scalar(Kind::Unsigned, 32);
pub const F32: Type = Type::scalar(Kind::Float, 32);

impl Type {
    pub const fn scalar(kind: Kind, bits: u32) -> Self {
        let lanes = 1;
        Self { kind, bits, lanes }
    }

    /// Each is listed as often as it should be chosen.
    pub fn all(has_bf16: bool) -> Vec<Self> {
        let mut scalars = Vec::new();
        for bits in [8, 16, 32, 64] {
            scalars.extend([Kind::Unsigned, Kind::Signed].map(|kind| Self::scalar(kind, bits)));
        }
        scalars.extend([16, 16, 32, 32, 64, 64].map(|bits| Self::scalar(Kind::Float, bits)));
        scalars.extend(has_bf16.then_some(Self::scalar(Kind::Bfloat, 16)));
        let widths = |scalar: Self| [1, 1, 1, 2, 2, 4].map(|lanes| Self { lanes, ..scalar });
        let all = scalars.into_iter().flat_map(widths);
        all.filter(|ty| ty.size() <= 128).collect()
    }

    pub fn element(self) -> Self {
        Self::scalar(self.kind, self.bits)
    }

    /// In bits.
    pub fn size(self) -> u32 {
        self.bits * self.lanes
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Unsigned | Kind::Signed)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let prefix = ["u", "i", "f", "bf"][self.kind as usize];
        write!(f, "{prefix}{}", self.bits)?;
        match self.lanes {
            1 => Ok(()),
            lanes => write!(f, "x{lanes}"),
        }
    }
}
