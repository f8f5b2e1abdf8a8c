//! The file formats that both tools read, as functions over byte slices.

pub mod bitcode;
pub mod bitstream;
pub mod bundle;
pub mod dynamic;
pub mod elf;
pub mod fields;
pub mod json;
pub mod offload_entries;
pub mod pack;
pub mod ptx;
pub mod rdc_object;
