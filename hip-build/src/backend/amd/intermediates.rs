//! What `HIP_BUILD_KEEP` keeps of an AMD build.

use camino::Utf8PathBuf;
use hip_toolchain::Result;
use hip_toolchain::format::bundle;
use hip_toolchain::support::files;

use super::compile::Compile;
use super::link;
use super::plan::{Origin, Planner};
use crate::backend::keep::Keep;
use crate::backend::link::Plan;
use crate::engine::cache::Blob;

/// `code_objects` are by group, then by arch.
pub fn keep(
    planner: &mut Planner,
    mut keep: Keep,
    plan: &Plan,
    code_objects: &[Vec<Blob>],
) -> Result<()> {
    for unit in 0..planner.origins.len() {
        keep_unit(planner, &mut keep, unit)?;
    }
    let units = &planner.program.units;
    for (group, code) in plan.groups.iter().zip(code_objects) {
        let name = &units[group.residents[0]].name;
        let mut entries = Vec::new();
        for (index, arch) in planner.archs.iter().enumerate() {
            let inputs = group.inputs[index]
                .iter()
                .map(|&unit| keep.path(&units[unit].name, &format!("{arch}.bc")));
            let inputs = inputs.collect::<Result<Vec<Utf8PathBuf>>>()?;
            let link_to = |output| {
                link::command(
                    &planner.passes.linkers[index],
                    inputs.iter().map(Utf8PathBuf::as_path),
                    output,
                )
            };
            let [code_object, assembly] =
                ["co", "s"].map(|ending| keep.path(name, &format!("{arch}.{ending}")));
            let (code_object, assembly) = (code_object?, assembly?);
            keep.copy(&code[index], &code_object)?;
            keep.note(&link_to(&code_object));
            keep.run(link_to(&assembly).arg("--lto-emit-asm"));
            keep.strip_suffix(&assembly, ".lto.s");
            entries.push((arch.to_string(), code[index].read()?));
        }
        let entries: Vec<(&str, &[u8])> = entries
            .iter()
            .map(|(arch, code)| (arch.as_str(), code.as_slice()))
            .collect();
        files::write(&keep.path(name, "hipfb")?, &bundle::write(&entries))?;
    }
    keep.finish()
}

fn keep_unit(planner: &mut Planner, keep: &mut Keep, index: usize) -> Result<()> {
    let unit = &planner.program.units[index];
    let source = match &planner.origins[index] {
        Origin::Source { path, host, .. } => Some((path, host)),
        Origin::Foreign(_) => None,
    };
    for (arch_index, arch) in planner.archs.iter().enumerate() {
        let bitcode = keep.path(&unit.name, &format!("{arch}.bc"))?;
        keep.copy(&planner.bitcode[arch_index][index], &bitcode)?;
        if let Some((path, _)) = source {
            let compile = Compile::new(&planner.passes.device[unit.party][arch_index], path, unit);
            keep.note(&compile.command(compile.mode(), &bitcode));
            keep.run(compile.command(&["-E"], &bitcode.with_extension("hipi")));
            keep.run(compile.command(&["-S", "-emit-llvm"], &bitcode.with_extension("ll")));
        }
    }
    if let (Some((path, Some(job))), Some(pass)) = (source, &planner.passes.host) {
        let object = keep.path(&unit.name, "host.o")?;
        keep.copy(&planner.session.runner.wait(*job)?.outputs[0], &object)?;
        let compile = Compile::new(pass, path, unit);
        keep.note(&compile.command(compile.mode(), &object));
        keep.run(compile.command(&["-E"], &object.with_extension("hipi")));
    }
    Ok(())
}
