//! The types of operands. An operation is a closure, whose signature gives those of its own.

use super::real::{BF16, F16, Float};
use super::wave::Wave;
use crate::decode::operand::{Operand, Sgpr};

/// How an operand is read. Signedness matters only where it changes a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// This lane's bit of a mask, or the condition code.
    Bit,
    B16,
    F16,
    BF16,
    B32,
    F32,
    U64,
    I64,
    F64,
}

impl Type {
    pub const fn width(self) -> u32 {
        match self {
            Self::Bit => 1,
            Self::B16 | Self::F16 | Self::BF16 => 16,
            Self::B32 | Self::F32 => 32,
            Self::U64 | Self::I64 | Self::F64 => 64,
        }
    }

    /// The bits of a constant, or `None` for a register.
    pub fn constant(self, operand: Operand) -> Option<u64> {
        Some(match (operand, self) {
            (Operand::Sgpr(_) | Operand::Vgpr(_), _) => return None,
            (Operand::Integer(value), _) => value as u64,
            (Operand::Float(value), Self::F16) => F16::round(value).bits(),
            (Operand::Float(value), Self::BF16) => (value as f32).bits() >> 16,
            (Operand::Float(value), Self::U64 | Self::I64 | Self::F64) => value.to_bits(),
            (Operand::Float(value), _) => (value as f32).bits(),
            (Operand::Literal(bits), Self::F64) => u64::from(bits) << 32,
            (Operand::Literal(bits), Self::I64) => bits as i32 as u64,
            (Operand::Literal(bits), _) => bits.into(),
        })
    }
}

/// An operand that is the same for all lanes.
#[derive(Clone, Copy, Debug)]
pub enum Uniform {
    Sgpr(Sgpr),
    Constant(u64),
}

impl Uniform {
    /// Returns `None` for a vector register.
    pub fn new(operand: Operand, ty: Type) -> Option<Self> {
        match operand {
            Operand::Sgpr(register) => Some(Self::Sgpr(register)),
            _ => ty.constant(operand).map(Self::Constant),
        }
    }

    /// 64 bits, of which a narrower type takes the lowest.
    #[inline]
    pub fn read(self, wave: &Wave) -> u64 {
        match self {
            Self::Sgpr(register) => wave.pair(register),
            Self::Constant(bits) => bits,
        }
    }
}

pub trait Value: Copy + PartialOrd + Send + Sync + 'static {
    const TYPE: Type;
    /// Takes the lowest bits.
    fn of_bits(bits: u64) -> Self;
    /// Fills the rest with zeros.
    fn bits(self) -> u64;
}

macro_rules! values {
    ($($ty:ty: $kind:ident, $from:expr, $to:expr;)*) => {$(
        impl Value for $ty {
            const TYPE: Type = Type::$kind;
            #[inline]
            fn of_bits(bits: u64) -> Self {
                const FROM: fn(u64) -> $ty = $from;
                FROM(bits)
            }
            #[inline]
            fn bits(self) -> u64 {
                const TO: fn($ty) -> u64 = $to;
                TO(self)
            }
        }
    )*};
}

values! {
    bool: Bit, |bits| bits & 1 == 1, u64::from;
    u16: B16, |bits| bits as u16, u64::from;
    i16: B16, |bits| bits as i16, |x| (x as u16).into();
    F16: F16, |bits| F16::from_bits(bits as u16), |x| x.to_bits().into();
    BF16: BF16, |bits| BF16::from_bits(bits as u16), |x| x.to_bits().into();
    u32: B32, |bits| bits as u32, u64::from;
    i32: B32, |bits| bits as i32, |x| (x as u32).into();
    f32: F32, |bits| f32::from_bits(bits as u32), |x| x.to_bits().into();
    u64: U64, |bits| bits, |x| x;
    i64: I64, |bits| bits as i64, |x| x as u64;
    f64: F64, f64::from_bits, f64::to_bits;
}

/// What an operation returns: a value, a flag such as a carry, or both.
pub trait Outcome {
    const VALUE: Option<Type>;
    const HAS_FLAG: bool;
    fn split(self) -> (u64, bool);
}

impl<T: Value> Outcome for T {
    const VALUE: Option<Type> = if Self::HAS_FLAG { None } else { Some(T::TYPE) };
    const HAS_FLAG: bool = matches!(T::TYPE, Type::Bit);
    #[inline]
    fn split(self) -> (u64, bool) {
        (self.bits(), Self::HAS_FLAG && self.bits() == 1)
    }
}

impl<T: Value> Outcome for (T, bool) {
    const VALUE: Option<Type> = Some(T::TYPE);
    const HAS_FLAG: bool = true;
    #[inline]
    fn split(self) -> (u64, bool) {
        (self.0.bits(), self.1)
    }
}

/// A closure over [`Value`]s. `Parameters` is the tuple of their types.
pub trait Function<Parameters>: Send + Sync + 'static {
    const SOURCES: &'static [Type];
    type Outcome: Outcome;
    /// Calls the closure, with the bits of each parameter taken from `source` by its index.
    fn apply(&self, source: impl Fn(usize) -> u64) -> (u64, bool);
}

macro_rules! function {
    ($($parameter:ident $index:literal),*) => {
        impl<F, R: Outcome, $($parameter: Value),*> Function<($($parameter,)*)> for F
        where
            F: Fn($($parameter),*) -> R + Send + Sync + 'static,
        {
            const SOURCES: &'static [Type] = &[$($parameter::TYPE),*];
            type Outcome = R;
            #[inline(always)]
            fn apply(&self, source: impl Fn(usize) -> u64) -> (u64, bool) {
                self($($parameter::of_bits(source($index))),*).split()
            }
        }
    };
}

function!(A 0);
function!(A 0, B 1);
function!(A 0, B 1, C 2);
function!(A 0, B 1, C 2, D 3);
function!(A 0, B 1, C 2, D 3, E 4);

/// Two 16-bit values in one register.
#[inline]
pub fn pack<T: Value>(low: T, high: T) -> u32 {
    (low.bits() | (high.bits() << 16)) as u32
}

/// The low and the high half of a register.
#[inline]
pub fn unpack<T: Value>(both: u32) -> [T; 2] {
    [T::of_bits(both.into()), T::of_bits((both >> 16).into())]
}
