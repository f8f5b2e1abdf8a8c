//! Registration code for objects of the new offload driver.
//!
//! That driver leaves registration to `clang-linker-wrapper`, which rustc does not link through.
//! So `registration.c` is compiled once, and each unit gets a copy with its own names in it.

use hip_toolchain::discovery::Rocm;
use hip_toolchain::format::offload_entries::Layout;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, Result};

use super::symbols;
use crate::amd::driver::Pass;
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Product};
use crate::object::archive::Member;
use crate::object::elf::Object;
use crate::session::{Label, Session, tool};

const SOURCE: &str = include_str!("registration.c");
const FILE_NAME: &str = "hip-build-registration.c";
const OBJECT: Name = Name("object");

/// Returns the layout of an entry table. Fails for one that `registration.c` would register wrongly.
pub fn layout_of(table: &[u8]) -> Result<Layout> {
    let problem = match Layout::of(table) {
        None => "its table of kernels has a layout that this hip-build does not know",
        Some(layout) if layout.has_unknown_entry(table) => {
            "its table of kernels has a kind of entry that this hip-build does not know"
        }
        // Up to clang 19, an entry has no field for the pointer that the runtime has to set.
        Some(old @ Layout::Unversioned)
            if old.entries(table).iter().any(|entry| entry.is_managed) =>
        {
            "this clang's new offload driver cannot register `__managed__` variables"
        }
        Some(layout) => return Ok(layout),
    };
    Err(Error::new(ErrorKind::Unsupported, problem)
        .help("update hip-build and the compiler, or use `--no-offload-new-driver`"))
}

/// Compiles the object that [`member`] copies.
pub fn template(
    session: &mut Session,
    rocm: &Rocm,
    host: &Pass,
    layout: Layout,
) -> Result<Vec<u8>> {
    let clang = (rocm.clang())
        .args(["-x", "c", "-c", "-O2", "-fPIC", FILE_NAME, "-o", "out.o"])
        .arg(format!("--target={}", session.config.target.triple));
    let source = layout.c_declarations() + SOURCE;
    let flags_and_source =
        Digest::of_parts(clang.args.iter().map(String::as_str).chain([&*source]));
    let key = vec![
        KeyPart::new("the compiler", host.compiler.clone()),
        KeyPart::new("the registration code", flags_and_source),
    ];
    let work = move |Context { scratch, .. }: &Context| {
        files::write(&scratch.join(FILE_NAME), source.as_bytes())?;
        let title = "the registration code did not compile";
        tool::run(clang.in_folder(scratch), ErrorKind::Compile, title)?;
        Ok(Product::single(
            OBJECT,
            Artifact::File(scratch.join("out.o")),
        ))
    };
    let job =
        session.add(Label::new(JobKind::Host, FILE_NAME, None).job(0, key, &host.inputs, work));
    session.wait(job)?.output(OBJECT)?.read()
}

/// The object that registers one unit's entry table.
pub fn member(template: &[u8], layout: Layout, cuid: &str) -> Result<Member> {
    let mut object = Object::parse(template)?;
    let section = symbols::entry_section(cuid);
    object.rename("bundle_UNIT", &symbols::bundle(cuid));
    object.rename("handle_UNIT", &symbols::handle(cuid));
    object.rename("start_UNIT", &format!("__start_{section}"));
    object.rename("stop_UNIT", &format!("__stop_{section}"));
    object.rename("registrar_UNIT", &symbols::registrar(layout, cuid));
    Ok(Member {
        name: format!("register-{cuid}.o"),
        bytes: object.finish(),
    })
}
