//! Finds an operation by its mnemonic, without the `v_`.

use super::operation::Operation;
use super::{compare, convert, division, float, integer};
use crate::execute::value::Type;

/// With `clamp`, an integer operation saturates. A floating-point one is clamped by its step.
pub fn find(name: &str, clamp: bool) -> Option<Operation> {
    let operation = integer::find(name)
        .or_else(|| float::find(name))
        .or_else(|| division::find(name))
        .or_else(|| convert::find(name))
        .or_else(|| compare::find(name))?;
    match operation.result {
        Some(Type::F16 | Type::F32 | Type::F64) | None => Some(operation),
        Some(_) if clamp => integer::find_saturating(name),
        Some(_) => Some(operation),
    }
}
