//! Every way in which device code gets into a program.

mod bundles;
mod crate_types;
mod device_libraries;
pub mod diamond;
mod foreign;
mod modules;
pub mod plugins;
mod sharing;

use std::path::Path;

use hip_tests::{Recording, Run, command};

/// Whether machine code holds this literal. Test kernels store literals that nothing else has, so
/// finding one shows whose code was linked in.
pub fn holds(code: &[u8], literal: u32) -> bool {
    code.windows(4).any(|bytes| bytes == literal.to_le_bytes())
}

/// Whether the code object in which the runtime would find `kernel` holds this literal.
#[track_caller]
pub fn kernel_holds(program: &Recording, kernel: &str, arch: &str, literal: u32) -> bool {
    let bundle = &program.bundles[program.bundle_of(kernel)];
    holds(&bundle.code_object(arch).bytes, literal)
}

/// The shared libraries that a linked file asks for.
pub fn needed_libraries(file: &Path) -> Vec<String> {
    let listing = command("readelf").arg("--dynamic").arg(file).run().stdout;
    let needed = listing.lines().filter(|line| line.contains("(NEEDED)"));
    needed
        .map(|line| line.split(['[', ']']).nth(1).unwrap().to_owned())
        .collect()
}

/// The symbols that a shared library offers to others.
pub fn exported_symbols(library: &Path) -> Vec<String> {
    let listing = command("nm")
        .args(["--dynamic", "--defined-only", "--format=just-symbols"])
        .arg(library)
        .run();
    listing.stdout.lines().map(str::to_owned).collect()
}
