//! Binary and text formats, as functions over byte slices.

pub mod archive;
pub mod bitcode;
mod bitstream;
pub mod bundle;
pub mod depfile;
pub mod directives;
pub mod elf;
pub mod fields;
pub mod ir_text;
pub mod mangling;
pub mod pack;
pub mod pch;
pub mod ptx;
pub mod rdc_object;
