//! Spares a file that links alone its second optimisation.
//!
//! With relocatable device code, clang optimises each file and lld then optimises all of it again.
//! That finds little in a file that gets no code from others and offers them no function. Its link
//! then generates code and no more, which nearly always gives the kernels of a build without
//! `-fgpu-rdc`. That build makes inline functions local first, and so can inline them differently.

use hip_toolchain::discovery::clang_major;

use crate::amd::compile::DeviceCode;
use crate::amd::driver::Commands;
use crate::groups::{ABORT, Group, VisibleFunctions};
use crate::ids::ArchId;

/// The flags that replace lld's optimiser, or none if the group needs it.
pub fn flags(commands: &Commands, device: &DeviceCode, group: &Group, arch: ArchId) -> Vec<String> {
    let [unit] = group.inputs[arch][..] else {
        return Vec::new();
    };
    let has_attributor = clang_major(&commands.version) >= Some(19);
    let commands = &commands.archs[arch];
    let pass = &commands.passes[device.program.unit(unit).flag_set];
    let is_foreign = device.program.unit(unit).source.is_none();
    let is_finished = pass.optimises && !pass.prepares_for_lto && !is_foreign;
    if !is_finished || commands.linker.is_tuned {
        return Vec::new();
    }
    match device.program.interface(unit, arch).visible_functions {
        VisibleFunctions::None => vec!["--lto-newpm-passes=globaldce".to_owned()],
        // Clang cannot inline a weak function. Once lld has, the attributor finds which inputs the
        // callers no longer need. Older releases of lld crash at that pass's name.
        VisibleFunctions::Abort if has_attributor => vec![
            format!("-plugin-opt=-force-attribute={ABORT}:alwaysinline"),
            "--lto-newpm-passes=forceattrs,always-inline,globaldce,amdgpu-attributor".to_owned(),
        ],
        VisibleFunctions::Abort | VisibleFunctions::Any => Vec::new(),
    }
}
