//! An operation, with where its sources come from and where its result goes.
//!
//! A packed or dual instruction is two steps, both of which read before either writes.

use super::operation::Operation;
use crate::decode::operand::Vgpr;
use crate::decode::vector::Field;
use crate::execute::value::{Type, Uniform};

pub const LOW_HALF: Field = half(false);

pub const fn half(is_high: bool) -> Field {
    Field {
        shift: if is_high { 16 } else { 0 },
        width: 16,
        is_signed: false,
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Origin {
    Vgpr(Vgpr),
    Uniform(Uniform),
    /// A register that DPP has fetched from other lanes.
    Permuted(Vgpr),
    /// The lane's number.
    Lane,
}

#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub origin: Origin,
    pub ty: Type,
    pub field: Option<Field>,
    /// Whether the register holds an f16, which the operation takes as an f32.
    pub widens: bool,
    pub abs: bool,
    pub neg: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub register: Vgpr,
    /// Where the result goes, if not into the whole register.
    pub field: Option<Field>,
    pub preserves_rest: bool,
}

#[derive(Clone)]
pub struct Step {
    pub operation: Operation,
    pub sources: Vec<Source>,
    pub destination: Option<Destination>,
    /// Whether a floating-point result is limited to the range from 0 to 1.
    pub clamp: bool,
    /// The factor of a floating-point result: 1, 2, 4 or ½.
    pub omod: u8,
}

impl Source {
    pub fn plain(origin: Origin, ty: Type) -> Self {
        Self {
            origin,
            ty,
            field: None,
            widens: false,
            abs: false,
            neg: false,
        }
    }

    pub fn is_modified(&self) -> bool {
        self.field.is_some() || self.widens || self.abs || self.neg
    }
}
