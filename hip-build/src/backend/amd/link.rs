//! The job that links one group for one arch.

use std::collections::BTreeSet;
use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::arch::TargetId;
use hip_toolchain::format::bitcode::Kind;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{Error, ErrorKind, Result, spelling};

use super::passes::Linker;
use crate::backend::link::{Group, Program};
use crate::backend::{Session, tool};
use crate::engine::cache::Blob;
use crate::engine::job::{Artifact, Job, KeyPart, Label, Product};
use crate::format::mangling;

/// What linking needs of one arch.
pub struct ArchLink<'a> {
    pub index: usize,
    pub arch: &'a TargetId,
    pub linker: &'a Arc<Linker>,
    /// By unit.
    pub bitcode: &'a [Blob],
}

impl ArchLink<'_> {
    pub fn job(&self, session: &Session, program: &Program, group: &Group) -> Result<Job> {
        let units = &group.inputs[self.index];
        let mut key = self.linker.key.clone();
        for &unit in units {
            let name = format!("the device code of `{}`", program.units[unit].name);
            key.push(KeyPart::new(name, self.bitcode[unit].digest.clone()));
        }
        let script = match &session.config.exported_kernels {
            Some(wanted) => self.version_script(program, group, wanted)?,
            None => None,
        };
        key.extend(
            script
                .iter()
                .map(|script| KeyPart::new("the exported kernels", Digest::of(script.as_bytes()))),
        );
        let inputs: Vec<Blob> = units
            .iter()
            .map(|&unit| self.bitcode[unit].clone())
            .collect();
        let subject = program.units[group.residents[0]].name.clone();
        let title = format!(
            "the device code of `{subject}` did not link for {}",
            self.arch
        );
        let linker = Arc::clone(self.linker);
        Ok(Job {
            label: Label {
                kind: JobKind::Link,
                subject,
                arch: Some(self.arch.to_string()),
            },
            key,
            inputs: session.own().inputs.clone(),
            after: None,
            weight: group.residents.len() as u64,
            work: Box::new(move |workspace| {
                let output = workspace.scratch.join("out.co");
                let mut lld = command(
                    &linker,
                    inputs.iter().map(|blob| blob.path.as_path()),
                    &output,
                );
                if let Some(script) = script {
                    let path = workspace.scratch.join("exports");
                    files::write(&path, script.as_bytes())?;
                    lld = lld.arg(format!("--version-script={path}"));
                }
                Ok(Product {
                    diagnostics: tool::run(lld, ErrorKind::Link, &title)?,
                    outputs: vec![Artifact::File(output)],
                    ..Product::default()
                })
            }),
        })
    }

    /// Makes the kernels that are not `wanted` local, so that the optimiser drops them.
    fn version_script(
        &self,
        program: &Program,
        group: &Group,
        wanted: &[String],
    ) -> Result<Option<String>> {
        let interfaces = group.inputs[self.index]
            .iter()
            .map(|&unit| &program.interfaces[self.index][unit]);
        let symbols = interfaces.flat_map(|interface| &interface.symbols);
        let kernels: BTreeSet<&str> = symbols
            .filter(|symbol| symbol.defined && symbol.kind == Kind::Kernel)
            .map(|symbol| symbol.name.as_str())
            .collect();
        if let Some(unknown) = wanted
            .iter()
            .find(|name| !kernels.iter().any(|kernel| is_called(kernel, name)))
        {
            let names: BTreeSet<String> = kernels
                .iter()
                .map(|kernel| mangling::qualified_name(kernel))
                .collect();
            let error = Error::new(
                ErrorKind::Config,
                format!("`export_kernels` names `{unknown}`, which is no kernel of this module"),
            );
            return Err(error.help(match spelling::closest(unknown, &names) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("its kernels are: {}", Vec::from_iter(names).join(", ")),
            }));
        }
        let unwanted = kernels
            .iter()
            .filter(|kernel| !wanted.iter().any(|name| is_called(kernel, name)));
        let names: String = unwanted.map(|kernel| format!("\"{kernel}\"; ")).collect();
        Ok((!names.is_empty()).then(|| format!("{{ local: {names}}};\n")))
    }
}

/// By its symbol, or by its name in the source, which covers all overloads and instantiations.
fn is_called(kernel: &str, name: &str) -> bool {
    kernel == name || mangling::qualified_name(kernel) == name
}

pub fn command<'a>(
    linker: &Linker,
    bitcode: impl IntoIterator<Item = &'a Utf8Path>,
    output: &Utf8Path,
) -> Invocation {
    linker
        .lld
        .clone()
        .args(bitcode)
        .args(["-o", output.as_str()])
}
