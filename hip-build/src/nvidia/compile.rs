//! Compiles every file of a build. nvcc does the host and all archs in one run.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::Result;
use hip_toolchain::arch::{Arch, Filter, NvidiaArch};
use hip_toolchain::discovery::Tools;
use hip_toolchain::format::bitcode::{Kind, Linkage, Module};
use hip_toolchain::format::bundle::LIMITED_FILE_MARKER;
use hip_toolchain::format::ptx;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::files;
use hip_toolchain::support::text::around;

use super::input::Input;
use super::nvcc::{Mode, Nvcc, Pass};
use crate::engine::cache::Blob;
use crate::engine::job::{Artifact, Context, Name, Product};
use crate::groups::{Interface, Program, Unit};
use crate::ids::{ArchId, FlagSetId, IdVec, LibraryId, UnitId};
use crate::session::{Job, Keep, Label, Library, Session};

/// One link covers all archs, so their symbols are merged, and link grouping sees only this one.
pub const ALL_ARCHS: ArchId = ArchId::FIRST;

/// What the pass's [`Mode`] makes.
const OBJECT: Name = Name("object");
const INTERFACE: Name = Name("interface");
/// For a module, the PTX of the oldest arch that is to have any.
const PTX: Name = Name("ptx");

/// The functions that the driver supplies to device code.
const FROM_THE_DRIVER: [&str; 4] = ["__assertfail", "free", "malloc", "vprintf"];

/// The files of the library and of its dependencies' device libraries, compiled.
pub struct Compiled {
    pub mode: Mode,
    pub program: Program,
    pub units: IdVec<UnitId, CompiledUnit>,
}

pub struct CompiledUnit {
    /// Those of the archs in force that `only_archs` allows.
    pub archs: Vec<NvidiaArch>,
    /// Absent if it is for no arch, and its host code is not needed or cannot be had.
    pub code: Option<Code>,
}

pub struct Code {
    pub object: Blob,
    pub ptx: Option<Blob>,
    /// Whether it is for other archs than those in force.
    pub is_limited: bool,
    pass: Arc<Pass>,
    input: Input,
}

pub fn all(session: &mut Session, nvcc: &Nvcc, mode: Mode) -> Result<Compiled> {
    let mut passes: Vec<(FlagSetId, Arc<Pass>)> = Vec::new();
    let mut started = Vec::new();
    for id in session.libraries.ids() {
        if id != LibraryId::OWN && mode != Mode::Relocatable {
            break;
        }
        for mut unit in session.source_units(id) {
            // PTX does not say which addresses are taken.
            unit.optimised = false;
            let library = session.flag_sets[unit.flag_set].clone();
            let source = session.source_of(&unit).unwrap_or_default();
            let mut archs = nvcc.archs.clone();
            archs.retain(|arch| library.config.builds(source, &Arch::Nvidia(arch.clone())));
            let mut compiled_for = archs.clone();
            if archs.is_empty() && !nvcc.archs.is_empty() {
                unit.left_out.push(ALL_ARCHS);
                let Some(other) = arch_for_host_code(session, nvcc, &unit, source)? else {
                    started.push((unit, archs, None));
                    continue;
                };
                compiled_for.push(other);
            }
            let known =
                (passes.iter()).position(|it| it.0 == unit.flag_set && it.1.archs == compiled_for);
            if known.is_none() {
                let pass = nvcc.pass(session, &library, compiled_for, mode)?;
                session.report_command(unit.flag_set, &pass.nvcc);
                passes.push((unit.flag_set, pass));
            }
            let pass = Arc::clone(&passes[known.unwrap_or(passes.len() - 1)].1);
            let input = Input::new(session, &library, source, &unit, "instances");
            let job = session.add(job(&library, &pass, input.clone(), &unit)?);
            started.push((unit, archs, Some((job, pass, input))));
        }
    }
    let mut compiled = Compiled {
        mode,
        program: Program::new(1),
        units: IdVec::default(),
    };
    for (unit, archs, job) in started {
        let (mut interface, mut code) = (Interface::default(), None);
        if let Some((job, pass, input)) = job {
            let outcome = session.wait_for_unit(&unit, job)?;
            interface = Interface::from_bytes(&outcome.output(INTERFACE)?.read()?);
            // Files for different archs may define the same functions. nvlink finds a real clash.
            for symbol in &mut interface.symbols {
                let is_function = symbol.kind == Kind::Function;
                if pass.archs != nvcc.archs && is_function && symbol.linkage == Linkage::Strong {
                    symbol.linkage = Linkage::Weak;
                }
            }
            code = Some(Code {
                object: outcome.output(OBJECT)?.clone(),
                ptx: outcome.optional_output(PTX).cloned(),
                is_limited: pass.archs != nvcc.archs,
                pass,
                input,
            });
        }
        compiled.program.add(unit, IdVec::from_iter([interface]));
        compiled.units.push(CompiledUnit { archs, code });
    }
    Ok(compiled)
}

/// nvcc cannot compile host code alone. So that a library still has the host functions of a file that
/// is for none of the archs in force, it is compiled for one that it names, which the link then drops.
fn arch_for_host_code(
    session: &mut Session,
    nvcc: &Nvcc,
    unit: &Unit,
    source: &str,
) -> Result<Option<NvidiaArch>> {
    let config = session.config;
    if config.output.is_device_only() || !unit.is_own() {
        return Ok(None);
    }
    let found = named_arch(session, nvcc, source)?;
    if found.is_none() {
        session.warnings.add(&format!(
            "`{}` is left out with its host code, since `only_archs` names no arch that this nvcc has",
            unit.name
        ));
    }
    Ok(found)
}

/// The first arch that a source's `only_archs` names and nvcc has.
pub fn named_arch(session: &Session, nvcc: &Nvcc, source: &str) -> Result<Option<NvidiaArch>> {
    let filter = session.config.library.filters_of(source).next();
    let named = filter.map_or_else(Vec::new, Filter::named);
    let supported = nvcc.cuda.supported(&named)?;
    Ok(supported
        .first()
        .and_then(Arch::as_nvidia)
        .map(NvidiaArch::without_ptx))
}

impl Compiled {
    /// Whether some file calls a function that it does not define.
    pub fn has_undefined_function(&self) -> bool {
        (self.program.own_units()).any(|unit| {
            self.program.has_symbol(unit, &|it| {
                !it.defined
                    && it.kind == Kind::Function
                    && !FROM_THE_DRIVER.contains(&it.name.as_str())
            })
        })
    }

    /// Compiles each file again, into a folder that gets all of nvcc's intermediates.
    pub fn keep(&self, keep: &mut Keep) -> Result<()> {
        for (id, unit) in self.units.iter() {
            if let Some(code) = &unit.code {
                let folder = keep.path(&self.program.unit(id).name, "files")?;
                files::create_dir(&folder)?;
                keep.run(code.input.command(&code.pass, &folder)?);
            }
        }
        Ok(())
    }
}

fn job(library: &Library, pass: &Arc<Pass>, input: Input, unit: &Unit) -> Result<Job> {
    let (key, size) = (
        input.key(library, pass, unit)?,
        library.source_size(&input.source),
    );
    let pass = Arc::clone(pass);
    let work = move |context: &Context| {
        let product = input.compile(&pass, &[], context)?;
        let outputs = outputs(&pass, &context.scratch)?;
        Ok(Product { outputs, ..product })
    };
    Ok(Label::new(JobKind::Compile, &unit.name, None).job(size, key, &library.inputs, work))
}

fn outputs(pass: &Pass, scratch: &Utf8Path) -> Result<Vec<(Name, Artifact)>> {
    let (mut module, mut outputs) = (Module::default(), Vec::new());
    let for_module = (pass.archs.iter()).find(|arch| pass.mode == Mode::Fatbin && arch.has_ptx());
    let wanted_target = for_module.map(|arch| format!("\n.target sm_{}", arch.number()));
    for file in files::names_in(scratch)
        .iter()
        .filter(|file| file.ends_with(".ptx"))
    {
        let text = files::read(scratch.join(file))?;
        ptx::add_symbols(&mut module, &text);
        let is_wanted = |target: &String| {
            around(&text, target)
                .any(|(_, rest)| !rest.first().is_some_and(u8::is_ascii_alphanumeric))
        };
        if wanted_target.iter().any(is_wanted) && outputs.is_empty() {
            outputs.push((PTX, Artifact::Bytes(text)));
        }
    }
    (module.symbols).retain(|symbol| !symbol.name.ends_with(LIMITED_FILE_MARKER));
    outputs.push((OBJECT, Artifact::File(scratch.join("out.o"))));
    outputs.push((INTERFACE, Artifact::Bytes(Interface::of(module).to_bytes())));
    Ok(outputs)
}
