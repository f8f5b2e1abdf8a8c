//! The compile that bindings need: each source once more, with debug information.
//!
//! The host object has the types as the source names them. Each arch's PTX says which symbols are
//! kernels and variables, and its cubin has the parameters' names and the device's layouts.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::arch::{Arch, NvidiaArch};
use hip_toolchain::format::bitcode::{Kind, Linkage, Module};
use hip_toolchain::format::{json, ptx};
use hip_toolchain::report::JobKind;
use hip_toolchain::support::{CollectVec, files};
use hip_toolchain::{Error, ErrorKind, Result};

use super::compile;
use super::input::Input;
use super::nvcc::{Mode, Nvcc, for_host_compiler};
use crate::bindings::compare::{self, Comparison};
use crate::bindings::model::File;
use crate::bindings::read::dwarf::Dwarf;
use crate::bindings::read::{Describer, Found};
use crate::bindings::{self, SIGNATURES, instance_error};
use crate::config::library::Instance;
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart};
use crate::ids::LibraryId;
use crate::session::{Label, Session};

/// These undo any of the user's flags that would hide the DWARF from its reader.
const HOST_FLAGS: [&str; 7] = [
    "-O0",
    "-g2",
    "-gdwarf-4",
    "-gz=none",
    "-gno-split-dwarf",
    "-fno-debug-types-section",
    "-fno-lto",
];

/// Returns each source's signatures as JSON.
pub fn all(session: &mut Session, nvcc: &Nvcc) -> Result<Vec<String>> {
    let mut jobs = Vec::new();
    for unit in session.source_units(LibraryId::OWN) {
        let library = session.flag_sets[unit.flag_set].clone();
        let source = session.source_of(&unit).unwrap_or_default();
        let mut archs = nvcc.archs.clone();
        archs.retain(|arch| library.config.builds(source, &Arch::Nvidia(arch.clone())));
        if archs.is_empty() {
            // The same Rust code has to compile for any archs.
            archs.extend(compile::named_arch(session, nvcc, source)?);
        }
        if archs.is_empty() {
            continue;
        }
        let mut compiled_for = archs.iter().map(NvidiaArch::without_ptx).collect_vec();
        compiled_for.dedup();
        let pass = nvcc.pass(session, &library, compiled_for, Mode::Relocatable)?;
        let mut flags = vec!["-G".to_owned(), "-w".to_owned()];
        flags.extend(HOST_FLAGS.map(for_host_compiler));
        flags.extend((!nvcc.has_gcc).then(|| for_host_compiler("-fstandalone-debug")));
        let instances = library.config.instances_of(source);
        let mut input = Input::new(session, &library, source, &unit, "signatures");
        input.appendix += &bindings::pointers_to(&instances, "__device__ auto*", "");
        let mut key = input.key(&library, &pass, &unit)?;
        let names = archs.iter().map(NvidiaArch::to_string).collect_vec();
        key.push(KeyPart::new("the archs' names", Digest::of_parts(&names)));
        let (path, pass) = (library.config.roots.portable(source), Arc::clone(&pass));
        let work = move |context: &Context| {
            let mut product = input.compile(&pass, &flags, context)?;
            let file = describe(&context.scratch, &archs, &instances, &path)?;
            let text = json::to_string(&file).into_bytes();
            product.outputs.push((SIGNATURES, Artifact::Bytes(text)));
            product.diagnostics.clear();
            Ok(product)
        };
        let label = Label::new(JobKind::Signatures, &unit.name, None);
        let job = label.job(library.source_size(source), key, &library.inputs, work);
        jobs.push(session.add(job));
    }
    let mut texts = Vec::new();
    for job in jobs {
        texts.push(session.wait(job)?.output(SIGNATURES)?.read_text()?);
    }
    Ok(texts)
}

/// `folder` has all that nvcc has written.
fn describe(
    folder: &Utf8Path,
    archs: &[NvidiaArch],
    instances: &[Instance],
    path: &str,
) -> Result<File> {
    let host = Dwarf::read(&files::read(folder.join("out.o"))?)?;
    let mut united = File {
        path: path.to_owned(),
        ..File::default()
    };
    for arch in archs {
        let (ptx, cubin) = code_of(folder, arch)?;
        let mut file = of_arch(&host, &Dwarf::read(&cubin)?, &ptx, instances, path, arch)?;
        file.entries
            .iter_mut()
            .for_each(|it| it.archs.push(arch.to_string()));
        compare::unite(&mut united, file)?;
    }
    Ok(united)
}

/// The PTX and the cubin. Their names have the arch only if there are several.
fn code_of(folder: &Utf8Path, arch: &NvidiaArch) -> Result<(String, Vec<u8>)> {
    let read = |extension: &str| {
        let mut names = files::names_in(folder);
        names.retain(|it| it.ends_with(extension));
        let ending = format!("_{}{extension}", arch.number());
        let name = names
            .iter()
            .find(|it| names.len() == 1 || it.ends_with(&ending));
        let missing = || {
            Error::new(
                ErrorKind::Format,
                format!("nvcc has kept no `{extension}` file for {arch}"),
            )
        };
        files::read(folder.join(name.ok_or_else(missing)?))
    };
    Ok((
        String::from_utf8_lossy(&read(".ptx")?).into_owned(),
        read(".cubin")?,
    ))
}

fn of_arch(
    host: &Dwarf,
    device: &Dwarf,
    ptx: &str,
    instances: &[Instance],
    path: &str,
    arch: &NvidiaArch,
) -> Result<File> {
    let mut module = Module::default();
    ptx::add_symbols(&mut module, ptx.as_bytes());
    let declarations = ptx
        .split('\n')
        .filter(|it| it.starts_with('.'))
        .collect_vec();
    let (mut on_host, mut on_device) = (Describer::new(host), Describer::new(device));
    let with_names = |mut found: Found, named: &Found| {
        let names = named.parameters.iter().flatten();
        for (parameter, (name, _)) in found.parameters.iter_mut().flatten().zip(names) {
            parameter.0.clone_from(name);
        }
        found
    };
    for instance in instances {
        let pointer = bindings::pointer_to(instance);
        let head = format!(" {pointer} = ");
        let value = declarations
            .iter()
            .find_map(|it| it.split_once(&head)?.1.strip_suffix(';'));
        let symbol =
            (module.symbols.iter()).find(|it| it.kind == Kind::Kernel && Some(&*it.name) == value);
        let found = symbol.and_then(|it| Some((it, device.find(&it.name)?, host.find(&pointer)?)));
        let (symbol, kernel, variable) = found.ok_or_else(|| instance_error(instance))?;
        let found = Found {
            symbol: symbol.name.clone(),
            parameters: host.parameters_through(&pointer),
            ..variable
        };
        let is_local = symbol.linkage == Linkage::Local;
        on_host.add_instance(&instance.name, &with_names(found, &kernel), is_local);
        on_device.add_instance(&instance.name, &kernel, is_local);
    }
    for symbol in &module.symbols {
        let is_ours = bindings::is_pointer_to_one_of(instances, &symbol.name);
        // An `inline` or template variable exists only while some code uses it.
        let is_entry = symbol.kind == Kind::Kernel
            || symbol.kind == Kind::HostVisible && symbol.linkage == Linkage::Strong;
        let Some(in_cubin) = device
            .find(&symbol.name)
            .filter(|_| is_entry && symbol.defined && !is_ours)
        else {
            continue;
        };
        let is_managed = |line: &&str| {
            line.contains(".managed") && line.split([' ', '[', ';']).any(|it| it == symbol.name)
        };
        match host.find(&symbol.name) {
            _ if symbol.linkage == Linkage::Local => on_host.add_local(device, &in_cubin),
            Some(found) if declarations.iter().any(is_managed) => on_host.add(&found, true),
            Some(found) => {
                on_host.add(&with_names(found, &in_cubin), false);
                on_device.add(&in_cubin, false);
            }
            None => {}
        }
    }
    let (file, seen_by_device, arch) = (
        on_host.finish(path),
        on_device.finish(path),
        arch.to_string(),
    );
    let mut comparison = Comparison::new([&file, &seen_by_device], ["the host", &arch]);
    for entry in file.entries.iter().filter(|it| !it.symbol.is_empty()) {
        let mut others = seen_by_device.entries.iter();
        if let Some(other) = others.find(|it| it.symbol == entry.symbol) {
            comparison.entries(entry, other)?;
        }
    }
    Ok(file)
}
