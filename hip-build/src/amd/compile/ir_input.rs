//! The job for a source that is LLVM IR. It has no host side, and is compiled anew for each arch.

use std::sync::Arc;

use hip_toolchain::arch::TargetId;
use hip_toolchain::format::bitcode::{self, Kind};
use hip_toolchain::report::JobKind;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{Error, ErrorKind, Result};

use super::job::{BITCODE, INTERFACE};
use crate::amd::driver::Pass;
use crate::engine::job::{Artifact, Context, KeyPart, Product};
use crate::groups::{Interface, Unit, VisibleFunctions};
use crate::session::{Job, Label, tool};

/// `has_host_side` says whether the output's kernels are launched through host code.
pub fn job(
    pass: &Arc<Pass>,
    source: &str,
    unit: &Unit,
    source_key: &[KeyPart],
    has_host_side: bool,
) -> Job {
    let key = [&pass.key(), source_key].concat();
    let label = Label::new(JobKind::Device, &unit.name, pass.arch.as_ref());
    let (path, name) = (pass.inputs.roots.locate(source), unit.name.clone());
    let (pass, inputs) = (Arc::clone(pass), Arc::clone(&pass.inputs));
    let work = move |Context { scratch, .. }: &Context| {
        // The bitcode keeps its input's path, which must not be that of the checkout.
        files::write(&scratch.join("in"), &files::read(&path)?)?;
        let title = format!("`{name}` is not LLVM IR that this compiler reads");
        let run = |clang: &Invocation, mode, output| {
            let clang = clang.clone().in_folder(scratch);
            tool::run(
                clang.args([mode, "in", "-o", output]),
                ErrorKind::Compile,
                &title,
            )
            .map_err(|error| error.reword(|text| text.replace("\nin:", &format!("\n{name}:"))))
        };
        // From clang 24, each arch has a triple of its own.
        let converter = pass.ir_converter.clone().arg("-Wno-override-module");
        let remarks = run(&converter, "-S", "out.ll")?;
        let text = files::read(scratch.join("out.ll"))?;
        let arch = pass.arch.as_ref().map_or("", TargetId::processor);
        check_target(&String::from_utf8_lossy(&text), arch, &name)?;
        run(&pass.ir_compiler, "-c", "out.bc")?;
        let bytes = files::read(scratch.join("out.bc"))?;
        let mut interface = Interface::of(bitcode::summarize(&bytes)?);
        // Nobody knows how far it is optimised, so the link has to do all of its work.
        interface.visible_functions = VisibleFunctions::Any;
        let mut symbols = interface.symbols.iter();
        if let Some(kernel) =
            symbols.find(|it| has_host_side && it.defined && it.kind == Kind::Kernel)
        {
            let message = format!(
                "`{name}` defines the kernel `{}`, and LLVM IR has no host code to launch it by",
                kernel.name
            );
            return Err(Error::new(ErrorKind::Unsupported, message)
                .help("build it with `compile_module`, or call it as a function from a kernel in a .hip file"));
        }
        Ok(Product {
            outputs: vec![
                (BITCODE, Artifact::Bytes(bytes)),
                (INTERFACE, Artifact::Bytes(interface.to_bytes())),
            ],
            diagnostics: remarks,
            ..Product::default()
        })
    };
    label.job(0, key, &inputs, work)
}

/// A function keeps the processor that it was compiled for, whatever the link is for.
fn check_target(text: &str, arch: &str, name: &str) -> Result<()> {
    for line in text.lines().filter(|line| line.starts_with("attributes ")) {
        let stated = line.split_once("\"target-cpu\"=\"");
        let stated = stated.and_then(|(_, rest)| rest.split('"').next());
        if let Some(other) = stated.filter(|&processor| processor != arch) {
            let message = format!("`{name}` was compiled for {other}, so it cannot serve {arch}");
            return Err(Error::new(ErrorKind::Arch, message).help(
                "make it for `amdgcn-amd-amdhsa` without `-mcpu`, or make one for each arch and \
                 add those with `file_with` and `only_archs`",
            ));
        }
    }
    Ok(())
}
