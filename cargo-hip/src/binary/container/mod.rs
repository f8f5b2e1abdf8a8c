//! The formats that hold GPU code: host files, archives, offload bundles, fatbins and kpack.
//!
//! [`Binary::parse`] finds the bundles by their sections and sizes, and reads no payload.
//! [`Bundle::open`] then decompresses one bundle at a time, so memory does not grow with the file.

pub mod compressed;
mod fatbin;
pub mod kpack;
mod model;
mod walk;

pub use model::{Binary, Bundle, Entry, Form, HostFile, Kind, OpenBundle, offset_in};
pub use walk::BUNDLE_SECTION;
