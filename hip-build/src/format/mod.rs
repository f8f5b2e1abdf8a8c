//! Binary and text formats, as functions over byte slices.

pub mod archive;
pub mod bitcode;
pub mod bundle;
pub mod depfile;
pub mod directives;
pub mod elf;
pub mod fields;
pub mod mangling;
pub mod pack;
pub mod ptx;
pub mod rdc_object;
