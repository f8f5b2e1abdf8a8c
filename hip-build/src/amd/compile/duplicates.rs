//! Lets several files define one device symbol, where hipcc would.
//!
//! By default hipcc links each file's device code alone, so much existing code has definitions in its
//! headers that are neither `inline` nor `static`. With relocatable device code those are duplicates.
//! They are resolved here wherever the program can only mean one thing. The others stay, and fail the link.

use hip_toolchain::Result;
use hip_toolchain::format::bitcode::{self, Kind, Linkage, Symbol};
use hip_toolchain::report::JobKind;
use hip_toolchain::support::{CollectVec, SortedSet, files, sort_by};

use super::code::DeviceCode;
use super::ir_text;
use super::job::{BITCODE, INTERFACE};
use crate::amd::driver::Commands;
use crate::config::options::Output;
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Product};
use crate::groups::{self, Duplicate, Interface, Program, is_state};
use crate::ids::{ArchId, IdVec, JobId, UnitId};
use crate::linking;
use crate::session::{Label, Session};

/// A line for each of [`Edits::merged`]: its type and value, or nothing if it cannot be merged.
const VALUES: Name = Name("values");

/// What to change in one unit's device code.
#[derive(Clone, Default)]
struct Edits {
    /// Old and new names.
    renamed: Vec<(String, String)>,
    /// Variables to keep one definition of. That is right for a `__constant__` which has the same
    /// value everywhere, as long as the host never writes it.
    merged: Vec<String>,
}

/// Edits the bitcode of the units that need it, and adds to `device.merged`.
pub fn resolve(session: &mut Session, commands: &Commands, device: &mut DeviceCode) -> Result<()> {
    let mut jobs = Vec::new();
    for arch in commands.archs.ids() {
        for (unit, edits) in plan(session, &device.program, arch).iter() {
            if !edits.renamed.is_empty() || !edits.merged.is_empty() {
                let job = add_job(session, commands, device, unit, arch, edits.clone());
                jobs.push((unit, arch, job, edits.merged.clone()));
            }
        }
    }
    let mut values: Vec<(ArchId, UnitId, String, String)> = Vec::new();
    for (unit, arch, job, merged) in jobs {
        let outcome = session.wait(job)?;
        let lines = outcome.output(VALUES)?.read_text()?;
        for (name, value) in merged.into_iter().zip(lines.split('\n')) {
            let library_of = |unit| device.program.unit(unit).library;
            let earlier = (values.iter())
                .find(|it| it.0 == arch && it.2 == name && library_of(it.1) == library_of(unit));
            if let Some(&(_, first, ..)) = earlier.filter(|it| it.3 != value || value.is_empty()) {
                let (symbol, units) = (name, vec![first, unit]);
                let duplicate = Duplicate { symbol, units };
                return Err(linking::duplicate(session, &device.program, &duplicate));
            }
            if device.program.unit(unit).is_own() {
                device.merged.insert(name.clone());
            }
            values.push((arch, unit, name, value.to_owned()));
        }
        device.units[unit].bitcode[arch] = outcome.output(BITCODE)?.clone();
        let interface = Interface {
            visible_functions: device.program.interface(unit, arch).visible_functions,
            ..Interface::from_bytes(&outcome.output(INTERFACE)?.read()?)
        };
        device.program.replace(unit, arch, interface);
    }
    Ok(())
}

fn plan(session: &Session, program: &Program, arch: ArchId) -> IdVec<UnitId, Edits> {
    let (output, rdc) = (session.config.output, session.config.library.flags.rdc);
    let mut edits: IdVec<UnitId, Edits> = program.units().map(|_| Edits::default()).collect();
    if output.is_device_only() {
        restore_static_names(program, arch, output, &mut edits);
    }
    let is_each_alone = match output {
        Output::Module => false,
        Output::Modules => !rdc || !groups::resolves_across_units(program),
        Output::Library | Output::DeviceLibrary => !rdc,
    };
    if is_each_alone {
        return edits;
    }
    let (mut definitions, mut declared) = (Vec::new(), SortedSet::new());
    for unit in program.units() {
        for symbol in &program.interface(unit, arch).symbols {
            if !symbol.defined {
                declared.insert(symbol.name.as_str());
            }
            // Without relocatable device code, not even an `inline` variable is shared.
            let may_clash = symbol.linkage == Linkage::Strong
                || !rdc && symbol.linkage != Linkage::Local && is_state(symbol);
            if symbol.defined && may_clash && symbol.kind != Kind::Kernel {
                definitions.push((unit, symbol));
            }
        }
    }
    let mut diverging = SortedSet::from_iter(program.units().filter(|&id| {
        let unit = program.unit(id);
        unit.flag_set != session.libraries[unit.library].flag_set
    }));
    sort_by(&mut definitions, &|a, b| a.1.name.cmp(&b.1.name));
    for all in definitions.chunk_by(|a, b| a.1.name == b.1.name) {
        let name = &all[0].1.name;
        let is_foreign = |it: &(UnitId, &Symbol)| program.unit(it.0).source.is_none();
        // A file that only declares it could mean any of the definitions.
        if all.len() < 2 || all.iter().any(is_foreign) || declared.contains(name.as_str()) {
            continue;
        }
        for &(id, symbol) in all {
            let unit = program.unit(id);
            let is_sibling =
                |it: &(UnitId, &Symbol)| it.0 != id && program.unit(it.0).library == unit.library;
            if !rdc || !is_state(symbol) {
                let own_name = format!("{name}.{}", unit.cuid);
                edits[id].renamed.push((name.clone(), own_name));
                diverging.insert(id);
            } else if output != Output::Modules && all.iter().any(is_sibling) {
                edits[id].merged.push(name.clone());
            }
        }
    }
    for &unit in &diverging {
        let own_name = |name: &str| format!("{name}.{}", program.unit(unit).cuid);
        for name in inline_code_in_common(program, unit, arch) {
            if !declared.contains(name) {
                edits[unit].renamed.push((name.to_owned(), own_name(name)));
            }
        }
    }
    edits
}

/// The inline functions, template instances and vtables that a unit and another both define. A link
/// keeps any one of them. That is wrong for a unit with flags of its own, and for one whose copy calls
/// a function that has been renamed here.
fn inline_code_in_common(program: &Program, unit: UnitId, arch: ArchId) -> Vec<&str> {
    let inline_code = |unit| {
        let symbols = program.interface(unit, arch).symbols.iter();
        symbols.filter_map(|symbol| {
            let is_code = matches!(symbol.kind, Kind::Function | Kind::Constant);
            let is_mergeable = symbol.defined && symbol.linkage == Linkage::Inline;
            (is_code && is_mergeable).then_some(symbol.name.as_str())
        })
    };
    let mut elsewhere = SortedSet::new();
    for other in program.units() {
        if other != unit {
            elsewhere.extend(inline_code(other));
        }
    }
    (inline_code(unit).filter(|name| elsewhere.contains(name))).collect_vec()
}

/// A program finds a module's variables by name. With `-fgpu-rdc`, clang adds `.static.HASH` to that
/// of a file-local one, which hipcc's modules do not have. It is needed only where two would clash.
fn restore_static_names(
    program: &Program,
    arch: ArchId,
    output: Output,
    edits: &mut IdVec<UnitId, Edits>,
) {
    let mut found = Vec::new();
    for unit in program.own_units() {
        for symbol in program.interface(unit, arch).state() {
            if let Some((plain, hash)) = symbol.name.split_once(".static.") {
                // A managed variable has a second symbol, with a further suffix.
                let rest = hash.find('.').map_or("", |at| &hash[at..]);
                found.push((unit, &symbol.name, format!("{plain}{rest}")));
            }
        }
    }
    for (unit, name, plain) in &found {
        // Unused by the host, a variable of that name stays local, and the link renames it.
        if output == Output::Modules || !found.iter().any(|it| it.0 != *unit && it.2 == *plain) {
            edits[*unit].renamed.push(((*name).clone(), plain.clone()));
        }
    }
}

fn add_job(
    session: &mut Session,
    commands: &Commands,
    device: &DeviceCode,
    id: UnitId,
    arch: ArchId,
    edits: Edits,
) -> JobId {
    let (unit, bitcode) = (device.program.unit(id), &device.units[id].bitcode[arch]);
    let pass = &commands.archs[arch].passes[unit.flag_set];
    let mut names = SortedSet::from_iter(edits.merged.iter().cloned());
    names.extend(edits.renamed.iter().map(|it| format!("{} {}", it.0, it.1)));
    let key = vec![
        KeyPart::new("the compiler", pass.compiler.clone()),
        KeyPart::new("the device code", bitcode.digest.clone()),
        KeyPart::new("the symbols", Digest::of_parts(&names)),
    ];
    let (converter, input) = (pass.ir_converter.clone(), bitcode.path.clone());
    let place = format!("the device code of `{}`", unit.name);
    let work = move |Context { scratch, .. }: &Context| {
        let (output, mut values) = (scratch.join("out.bc"), Vec::new());
        let edited = ir_text::edit(&converter, &input, &output, &mut |text| {
            let mut text = ir_text::renamed(text, &edits.renamed);
            for name in &edits.merged {
                values.push(ir_text::merge_constant(&mut text, name).unwrap_or_default());
            }
            text
        });
        edited.map_err(|error| error.within(place))?;
        let bytes = files::read(&output)?;
        let interface = Interface::of(bitcode::summarize(&bytes)?).to_bytes();
        Ok(Product {
            outputs: vec![
                (BITCODE, Artifact::Bytes(bytes)),
                (INTERFACE, Artifact::Bytes(interface)),
                (VALUES, Artifact::Bytes(values.join("\n").into_bytes())),
            ],
            ..Product::default()
        })
    };
    let subject = format!("the symbols of {}", unit.name);
    let label = Label::new(JobKind::Device, &subject, pass.arch.as_ref());
    session.add(label.job(0, key, &pass.inputs, work))
}
