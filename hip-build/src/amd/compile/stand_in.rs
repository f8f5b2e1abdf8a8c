//! What a file is replaced by on the archs that `only_archs` leaves it out of.
//!
//! Its host code registers its bundle on every GPU, and runtime 5.2 aborts a program that has a bundle
//! without code for the GPU. So those archs get a code object too, with no kernels of that file.

use std::fmt::Write as _;
use std::sync::Arc;

use hip_toolchain::format::bitcode::Kind;
use hip_toolchain::format::bundle::LEFT_OUT_SUFFIX;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{SortedSet, files};
use hip_toolchain::{ErrorKind, Result};

use super::job::BITCODE;
use crate::amd::driver::Pass;
use crate::amd::host;
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart, Product};
use crate::groups::{Interface, Unit};
use crate::session::{Job, Label, tool};

/// The names that a stand-in defines for a unit. The host object has them whatever the archs in
/// force, so `interfaces` count only where there is none.
pub fn names<'a>(
    unit: &Unit,
    host_object: Option<&[u8]>,
    interfaces: impl Iterator<Item = &'a Interface>,
) -> Result<SortedSet<String>> {
    let (mut registered, mut variables) = (Vec::new(), Vec::new());
    if let Some(object) = host_object {
        registered = host::registered_names(object, &unit.cuid)?.unwrap_or_default();
        variables = host::variables(object)?;
    } else {
        for symbol in interfaces.flat_map(|interface| &interface.symbols) {
            if symbol.defined && matches!(symbol.kind, Kind::Kernel | Kind::HostVisible) {
                registered.push(symbol.name.clone());
                variables.push(symbol.name.as_str());
            }
        }
    }
    variables.retain(|name| name.ends_with(".managed"));
    let mut names = SortedSet::new();
    for name in registered {
        names.insert(format!("{name}{LEFT_OUT_SUFFIX}"));
        // Before any launch, the runtime stores each managed variable's address in its code object.
        if (variables.iter()).any(|managed| managed.split('.').next() == name.split('.').next()) {
            names.insert(name);
        }
    }
    Ok(names)
}

/// The job has the pass's flags, since bitcode states some settings on which a link's inputs must agree.
pub fn job(pass: &Arc<Pass>, unit: &Unit, names: &[String]) -> Job {
    let mut source = String::new();
    for (index, name) in names.iter().enumerate() {
        let _ = write!(
            source,
            "__attribute__((device, used, weak)) void* v{index} __asm__(\""
        );
        for byte in name.bytes() {
            let _ = write!(source, "\\{byte:03o}");
        }
        source.push_str("\") = 0;\n");
    }
    let cuid = format!("-cuid={}", unit.cuid);
    let mut key = pass.key();
    key.push(KeyPart::new(
        "the file's kernels",
        Digest::of_parts([&source, &cuid]),
    ));
    let title = format!("the stand-in for `{}` did not compile", unit.name);
    let clang = without_headers(pass.clang.clone()).args([&cuid, "-w", "-g0", "-c", "-emit-llvm"]);
    let work = move |Context { scratch, .. }: &Context| {
        let (input, output) = (scratch.join("in.hip"), scratch.join("out.bc"));
        files::write(&input, source.as_bytes())?;
        // As standard input, it has the same name in every checkout.
        let clang = clang.reading(input).args(["-x", "hip", "-"]);
        tool::run(
            clang.args(["-o", output.as_str()]),
            ErrorKind::Compile,
            &title,
        )?;
        Ok(Product::single(BITCODE, Artifact::File(output)))
    };
    let subject = format!("the stand-in for {}", unit.name);
    Label::new(JobKind::Device, &subject, pass.arch.as_ref()).job(0, key, &pass.inputs, work)
}

/// A header that flags put in front of the file may be as bound to its archs as the file is.
fn without_headers(mut clang: Invocation) -> Invocation {
    let mut words = std::mem::take(&mut clang.args).into_iter();
    while let Some(word) = words.next() {
        let name = word.trim_start_matches('-');
        let is_forced = |flag| word.starts_with('-') && name.starts_with(flag);
        if !(is_forced("include") || is_forced("imacros")) {
            clang.args.push(word);
            continue;
        }
        let is_wrapped = clang.args.last().is_some_and(|last| last.starts_with("-X"));
        clang
            .args
            .truncate(clang.args.len() - usize::from(is_wrapped));
        if name == "include" || name == "imacros" {
            words.nth(usize::from(is_wrapped));
        }
    }
    clang.arg("-nogpuinc")
}
