//! Binary and text formats, as functions over byte slices.

pub mod bundle;
pub mod fields;
pub mod rdc_object;
