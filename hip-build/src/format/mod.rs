//! Binary and text formats, as functions over byte slices.

pub mod archive;
pub mod depfile;
pub mod directives;
pub mod elf;
pub mod ir_text;
pub mod mangling;
pub mod pch;
