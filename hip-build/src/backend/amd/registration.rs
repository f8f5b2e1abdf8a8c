//! Registration code for objects of the new offload driver.
//!
//! That driver leaves it to a wrapper around the final link, which Rust's linker is not.

use hip_toolchain::discovery::Rocm;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::files;
use hip_toolchain::target::Target;
use hip_toolchain::{ErrorKind, Result};

use super::host_object::{
    Table, {self},
};
use super::passes::Pass;
use crate::backend::tool;
use crate::engine::job::{Artifact, Job, KeyPart, Label, Product};
use crate::format::elf::Object;

const SOURCE: &str = include_str!("registration.c");
const FILE_NAME: &str = "hip-build-registration.c";

/// Compiles the template for [`for_unit`].
pub fn job(rocm: &Rocm, target: &Target, host: &Pass, table: Table) -> Job {
    let clang = (rocm.clang())
        .args(["-x", "c", "-c", "-O2", "-fPIC", FILE_NAME, "-o", "out.o"])
        .arg(format!("--target={}", target.triple))
        .arg(format!("-DLAYOUT={}", table.number()));
    let recipe = Digest::of_parts(clang.args.iter().map(String::as_str).chain([SOURCE]));
    Job {
        label: Label {
            kind: JobKind::Host,
            subject: FILE_NAME.to_owned(),
            arch: None,
        },
        key: vec![
            host.key[0].clone(),
            KeyPart::new("the registration code", recipe),
        ],
        inputs: host.headers.inputs.clone(),
        after: None,
        weight: 0,
        work: Box::new(move |workspace| {
            files::write(&workspace.scratch.join(FILE_NAME), SOURCE.as_bytes())?;
            tool::run(
                clang.in_folder(&workspace.scratch),
                ErrorKind::Compile,
                "the registration code did not compile",
            )?;
            Ok(Product {
                outputs: vec![Artifact::File(workspace.scratch.join("out.o"))],
                ..Product::default()
            })
        }),
    }
}

/// The object that registers one unit's table.
pub fn for_unit(template: &[u8], table: Table, unit_id: &str) -> Result<Vec<u8>> {
    let mut object = Object::parse(template)?;
    let section = host_object::table_section(unit_id);
    object.rename("bundle_UNIT", &host_object::bundle_symbol(unit_id));
    object.rename("handle_UNIT", &host_object::handle_symbol(unit_id));
    object.rename("start_UNIT", &format!("__start_{section}"));
    object.rename("stop_UNIT", &format!("__stop_{section}"));
    object.rename("registrar_UNIT", &table.registrar(unit_id));
    Ok(object.finish())
}
