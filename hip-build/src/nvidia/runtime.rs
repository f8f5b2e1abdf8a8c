//! The CUDA libraries that a program links with.

use camino::Utf8PathBuf;
use hip_toolchain::discovery::Cuda;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::text::around;
use hip_toolchain::support::{PushAll, SortedSet, files, os};
use hip_toolchain::{ErrorKind, Result};

use super::nvcc::Nvcc;
use crate::config::Cudart;
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Product};
use crate::object::archive::Member;
use crate::object::elf::Object;
use crate::session::{Built, Content, Label, Session, tool};

/// Not `cuda`: under `cargo run` its folder is on the loader's path, where a program that opens
/// `libcuda.so` would find it.
const STUB_NAME: &str = "cuda-stub";
const STUB: Name = Name("library");

/// Adds the folders and the libraries.
pub fn add_to(built: &mut Built, session: &mut Session, cuda: &Cuda, nvcc: &Nvcc) -> Result<()> {
    let stubs = cuda.libraries.join("stubs");
    built.runtime_folders.push(cuda.libraries.clone());
    built
        .runtime_folders
        .push_all(stubs.is_dir().then(|| stubs.clone()));
    built.run_path = Some(cuda.libraries.clone());
    let Content::Archive(members) = &built.content else {
        return Ok(());
    };
    // Without `static=`, the static runtime is left to the final link, so that a program has only
    // one. `static:-bundle` would do that too, but rustc refuses it twice from one build script.
    let libraries: &[&str] = match session.config.cudart {
        Cudart::Static => &Cuda::RUNTIME_LIBRARIES,
        Cudart::Shared => &["cudadevrt", "dylib=cudart"],
        Cudart::None => &["cudadevrt"],
    };
    (built.runtime_libraries).push_all(libraries.iter().map(|&name| name.to_owned()));
    if session.config.cudart == Cudart::Shared {
        session.report.runtime = Some(cuda.libraries.join("libcudart.so"));
    }
    // A program that does not call the driver's library also starts on machines without it.
    let header = files::read(cuda.include.join("cuda.h"))?;
    let called = driver_calls(members, &header);
    if called.is_empty() {
        return Ok(());
    }
    if stubs.join("libcuda.so").exists() {
        built.runtime_libraries.push("dylib=cuda".to_owned());
    } else {
        let folder = write_stub(session, cuda, nvcc, called, &header)?;
        built.runtime_folders.push(folder);
        built.runtime_libraries.push(format!("dylib={STUB_NAME}"));
    }
    Ok(())
}

/// The functions of `cuda.h` that the objects call.
fn driver_calls(members: &[Member], header: &[u8]) -> SortedSet<String> {
    let mut called = SortedSet::new();
    // A foreign archive may have members that are no objects.
    for object in members
        .iter()
        .filter_map(|it| Object::parse(&it.bytes).ok())
    {
        for name in object.undefined() {
            // A macro adds these for per-thread streams.
            let declared = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
            if is_in_driver_style(name) && os::find(header, declared.as_bytes()).is_some() {
                called.insert(name.to_owned());
            }
        }
    }
    called
}

fn is_in_driver_style(name: &str) -> bool {
    matches!(name.as_bytes(), [b'c', b'u', b'A'..=b'Z', ..])
}

/// Makes a library to link with in place of the driver's, for a toolkit that has none, and returns its
/// folder. It has all of the header's functions, since a link uses only the first of several such.
fn write_stub(
    session: &mut Session,
    cuda: &Cuda,
    nvcc: &Nvcc,
    mut names: SortedSet<String>,
    header: &[u8],
) -> Result<Utf8PathBuf> {
    for (_, rest) in around(header, "cu") {
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let length = rest.iter().take_while(is_in_name).count();
        let name = format!("cu{}", String::from_utf8_lossy(&rest[..length]));
        if is_in_driver_style(&name) {
            names.insert(name);
        }
    }
    let mut source = String::new();
    for name in &names {
        source += &format!("void {name}(void) {{}}\n");
    }
    let mut key = nvcc.key.clone();
    key.push(KeyPart::new("the functions", Digest::of(source.as_bytes())));
    let compiler = Invocation::new(&cuda.host_compiler.path)
        .args(["-shared", "-fPIC", "-nostdlib", "-Wl,-soname,libcuda.so.1"])
        .args(["-x", "c", "stub.c", "-o", "stub.so"]);
    let work = move |Context { scratch, .. }: &Context| {
        files::write(&scratch.join("stub.c"), source.as_bytes())?;
        let title = "the stub of the driver's library did not compile";
        tool::run(compiler.in_folder(scratch), ErrorKind::Toolchain, title)?;
        Ok(Product::single(
            STUB,
            Artifact::File(scratch.join("stub.so")),
        ))
    };
    let label = Label::new(JobKind::Host, "a stub of libcuda.so", None);
    let job = session.add(label.job(0, key, &session.own().inputs, work));
    let folder = session.config.work_dir().join("stubs");
    let bytes = session.wait(job)?.output(STUB)?.read()?;
    files::write(&folder.join(format!("lib{STUB_NAME}.so")), &bytes)?;
    Ok(folder)
}
