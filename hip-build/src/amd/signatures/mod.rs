//! The passes that bindings need: one for each source and arch that stops at IR with debug
//! information, and one that shows how the host lays out the same types.

use std::fmt::Write as _;
use std::sync::Arc;

use hip_toolchain::arch::{Arch, Filter};
use hip_toolchain::discovery::{Rocm, Tools};
use hip_toolchain::format::bitcode::{Kind, Linkage, Symbol};
use hip_toolchain::format::json;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::{SortedSet, files};
use hip_toolchain::{ErrorKind, Result};

use super::compile::{Appendix, DeviceCode, Plans};
use super::driver::{self, Commands, Pass};
use super::host;
use super::install::{self, Install};
use super::pch::{self, Choice, Precompiled};
use crate::bindings::compare::{self, Comparison};
use crate::bindings::model::{self, Entry, File, Shape};
use crate::bindings::read::llvm_ir::Module;
use crate::bindings::read::{DebugInfo, Describer};
use crate::bindings::{self, instance_error};
use crate::config::instances;
use crate::config::library::Instance;
use crate::config::sources::is_ir;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Product};
use crate::groups::{Interface, Unit};
use crate::ids::{ArchId, JobId, LibraryId};
use crate::object::archive::Member;
use crate::session::{Label, Session, tool};

/// Of a device pass, a [`File`] as JSON.
const SIGNATURES: Name = Name("signatures");
/// The name that the compiler's messages give to the text that asks for the host's layouts.
const PROBE: &str = "hip_build_probe";

/// For each source that may have kernels or variables, its index and its device passes.
pub struct Pending(Vec<(usize, Vec<JobId>)>);

/// Returns the signatures without building anything.
pub fn alone(session: &mut Session) -> Result<Vec<String>> {
    let rocm = Install::find(session.config).rocm?;
    let archs = install::supported_archs(session.config, &rocm)?;
    let commands = driver::probe(session, &rocm, &archs, false)?;
    let mut plans = Plans::new(
        session,
        &commands,
        &mut pch::Planner::default(),
        LibraryId::OWN,
    )?;
    start(session, &rocm, &commands, &mut plans, None)?.finish(session, &mut plans, &[])
}

/// Adds the device passes, if the build has bindings. With `code`, the files that it shows to need
/// none are spared them.
pub fn start(
    session: &mut Session,
    rocm: &Rocm,
    commands: &Commands,
    plans: &mut Plans,
    code: Option<&DeviceCode>,
) -> Result<Pending> {
    let mut pending = Vec::new();
    let config = session.config;
    for (index, source) in config
        .library
        .sources
        .iter()
        .enumerate()
        .filter(|_| config.bindings)
    {
        let (unit, mut jobs) = (plans.units[index].clone(), Vec::new());
        for arch in commands.archs.ids() {
            let is_needed = |DeviceCode { program, .. }: &DeviceCode| {
                let id = program.unit_with_cuid(&unit.cuid);
                id.is_some_and(|id| may_have_entries(program.interface(id, arch)))
                    || session
                        .config
                        .library
                        .instances
                        .iter()
                        .any(|it| it.source == *source)
            };
            if code.is_none_or(is_needed) {
                if let Some(step) = plans.step(session, index, Some(arch)) {
                    jobs.push(add_device_pass(session, &unit, step.pass, step.header)?);
                }
            }
        }
        // The same Rust code has to compile for any archs.
        if unit.left_out.len() == commands.archs.len() && !is_ir(source) {
            if let Some(pass) = pass_for_named_arch(session, rocm, &unit, source)? {
                jobs.push(add_device_pass(session, &unit, pass, None)?);
            }
        }
        pending.push((index, jobs));
    }
    Ok(Pending(pending))
}

fn may_have_entries(interface: &Interface) -> bool {
    let is_constant =
        |it: &Symbol| it.defined && it.kind == Kind::Constant && it.linkage == Linkage::Strong;
    interface.has_entry_points() || interface.symbols.iter().any(is_constant)
}

impl Pending {
    /// Returns each file's signatures as JSON, once all its passes have agreed on them. `members` are
    /// the host objects, if there are any.
    pub fn finish(
        self,
        session: &mut Session,
        plans: &mut Plans,
        members: &[Member],
    ) -> Result<Vec<String>> {
        let (mut texts, mut checks) = (Vec::new(), Vec::new());
        for (index, jobs) in self.0 {
            let mut parts = Vec::new();
            for job in jobs {
                parts.push(session.wait(job)?.output(SIGNATURES)?.read_text()?);
            }
            if let Some(mut file) = compare::unite_all(&parts)?.pop() {
                drop_host_constants(&mut file, &plans.units[index], members)?;
                texts.push(json::to_string(&file));
                checks.extend(add_host_pass(session, plans, index, file)?);
            }
        }
        for check in checks {
            session.wait(check)?;
        }
        Ok(texts)
    }
}

/// Device code has copies of the host's `const` variables too. Only the real ones are registered.
fn drop_host_constants(file: &mut File, unit: &Unit, members: &[Member]) -> Result<()> {
    let is_constant = |it: &Entry| it.kind == model::Kind::ConstVariable;
    let member = members.iter().find(|it| it.name == unit.member_name());
    if let Some(member) = member.filter(|_| file.entries.iter().any(is_constant)) {
        if let Some(names) = host::registered_names(&member.bytes, &unit.cuid)? {
            (file.entries).retain(|it| !is_constant(it) || names.contains(&it.symbol));
        }
    }
    Ok(())
}

/// The device pass of the first arch that a file's `only_archs` names and the compiler has.
fn pass_for_named_arch(
    session: &mut Session,
    rocm: &Rocm,
    unit: &Unit,
    source: &str,
) -> Result<Option<Arc<Pass>>> {
    let library = &session.config.library;
    let filter = library.filters_of(source).next();
    let named = filter.into_iter().flat_map(Filter::named);
    let mut named = Vec::from_iter(named.filter(|it| it.as_amd().is_some()).cloned());
    if filter.is_some_and(|it| it.named().next().is_none()) {
        named.extend(session.config.archs.iter().flat_map(|it| it.archs()));
    }
    let supported = rocm.supported(&named)?;
    let Some(arch) = supported.first().and_then(Arch::as_amd) else {
        return Ok(None);
    };
    let commands = driver::probe(session, rocm, std::slice::from_ref(arch), false)?;
    Ok(Some(Arc::clone(
        &commands.archs[ArchId::FIRST].passes[unit.flag_set],
    )))
}

fn add_device_pass(
    session: &mut Session,
    unit: &Unit,
    pass: Arc<Pass>,
    header: Option<Choice>,
) -> Result<JobId> {
    let library = &session.config.library;
    let source = session.source_of(unit).unwrap_or_default();
    let mut own = library.instances.clone();
    own.retain(|it| it.source == source);
    // With `auto*`, a type from an unnamed namespace would make a pointer local, and clang drop it.
    let text =
        instances::appendix(library, source) + &bindings::pointers_to(&own, "void*", "(void*)");
    let (path, arch) = (library.roots.portable(source), pass.arch.clone());
    add(session, unit, pass, header, text, move |run| {
        let text = run.compile()?;
        let mut file = describe(&Module::new(&text), &own, &path)?;
        // Otherwise a template that is only pointed to would have fields only while the body uses one.
        let pending = file
            .types
            .iter()
            .filter(|it| it.is_declaration() && it.key.contains('<'));
        let mut keys = Vec::from_iter(pending.map(|it| it.key.clone()));
        if !keys.is_empty() {
            file = describe(
                &Module::new(&run.compile_with_probes(&mut keys)?),
                &own,
                &path,
            )?;
        }
        for entry in &mut file.entries {
            entry.archs.extend(arch.iter().map(ToString::to_string));
        }
        Ok(json::to_string(&file))
    })
}

fn describe(module: &Module, instances: &[Instance], path: &str) -> Result<File> {
    let (kernels, mut describer) = (module.kernels(), Describer::new(module));
    for instance in instances {
        let symbol = module.value_of(&bindings::pointer_to(instance));
        let kernel = kernels
            .iter()
            .find(|it| Some(&it.symbol) == symbol.as_ref());
        let kernel = kernel.ok_or_else(|| instance_error(instance))?;
        let is_local = describer.is_local(kernel, &module.node(kernel.node));
        describer.add_instance(&instance.name, kernel, is_local);
    }
    kernels.iter().for_each(|it| describer.add(it, false));
    for (variable, is_managed) in module.variables() {
        if !instances
            .iter()
            .any(|it| bindings::pointer_to(it) == variable.symbol)
        {
            describer.add(&variable, is_managed);
        }
    }
    Ok(describer.finish(path))
}

/// The host pass has no debug information for kernels. So it gets a variable that points to each
/// struct, union or enum that a signature names.
fn add_host_pass(
    session: &mut Session,
    plans: &mut Plans,
    index: usize,
    file: File,
) -> Result<Option<JobId>> {
    let parameters = file.entries.iter().flat_map(|it| &it.parameters);
    let named = parameters.filter_map(|it| file.definition(it.1.key()?));
    let records = named.filter(|it| it.shape != Shape::Opaque);
    let keys = records
        .filter(|it| !bindings::read::is_vector(it))
        .map(|it| it.key.clone());
    let mut keys = SortedSet::from_iter(keys).into_vec();
    // Such a key is the second of one name.
    keys.retain(|it| !it.ends_with('\''));
    let step = (!keys.is_empty()).then(|| plans.step(session, index, None));
    let Some(step) = step.flatten() else {
        return Ok(None);
    };
    // The comment puts all that the job compares into its key.
    let layouts = Digest::of((json::to_string(&file.types) + &keys.join(";")).as_bytes());
    let text = format!("\n\n// {}\n", layouts.as_str());
    let work = move |run: &mut Run| compare_with_host(run, &file, keys).map(|()| String::new());
    add(
        session,
        &plans.units[index],
        step.pass,
        step.header,
        text,
        work,
    )
    .map(Some)
}

fn compare_with_host(run: &mut Run, file: &File, mut keys: Vec<String>) -> Result<()> {
    let text = run.compile_with_probes(&mut keys)?;
    let module = Module::new(&text);
    let mut describer = Describer::new(&module);
    let variables = (0..keys.len()).map(|it| module.variable_named(&format!("{PROBE}_{it}")));
    let host_keys = Vec::from_iter(variables.map(|it| describer.add_type_of(it?)));
    let host = describer.finish(&file.path);
    let mut archs = file.entries.iter().flat_map(|it| &it.archs);
    let arch = archs.next().map_or("the GPU", String::as_str);
    let mut comparison = Comparison::new([&host, file], ["the host", arch]);
    for (host_key, key) in host_keys.iter().zip(&keys) {
        if let Some(host_key) = host_key {
            comparison.definitions((host_key, key))?;
        }
    }
    Ok(())
}

/// `sizeof` instantiates a template.
fn probes(keys: &[String]) -> String {
    let mut text = format!("\n\n#line 1 \"{PROBE}\"\n");
    for (number, key) in keys.iter().enumerate() {
        let _ = writeln!(
            text,
            "::{key}* {PROBE}_{number}; static_assert(sizeof(::{key}) + 1, \"\");"
        );
    }
    text
}

/// Runs clang for one of these jobs.
struct Run<'a> {
    pass: &'a Pass,
    unit: &'a Unit,
    source: &'a str,
    context: &'a Context,
    appendix: Appendix,
    precompiled: Precompiled,
}

impl Run<'_> {
    /// Returns the IR with a probe of each type. Code outside a class or a function cannot name all its
    /// types, and those are removed from `keys`.
    fn compile_with_probes(&mut self, keys: &mut Vec<String>) -> Result<String> {
        let start = self.appendix.text.clone();
        loop {
            self.appendix.text = start.clone() + &probes(keys);
            let error = match self.compile() {
                Ok(text) => return Ok(text),
                Err(error) => error,
            };
            let count = keys.len();
            let is_refused = |line| error.message().contains(&format!("{PROBE}:{line}:"));
            let kept = (1..)
                .zip(keys.drain(..))
                .filter(|(line, _)| !is_refused(*line));
            *keys = kept.map(|(_, key)| key).collect();
            if keys.len() == count {
                return Err(error);
            }
        }
    }

    /// Returns the IR.
    fn compile(&mut self) -> Result<String> {
        let (output, depfile) = (
            self.context.scratch.join("out.ll"),
            self.context.scratch.join("out.d"),
        );
        let cuid = format!("-cuid={}", self.unit.cuid);
        let front_end = [
            "-debug-info-kind=standalone",
            "-dwarf-version=5",
            "-disable-llvm-passes",
            &cuid,
        ];
        self.appendix.write()?;
        let clang = (self.pass.clang.clone())
            .args([&cuid, "-S", "-emit-llvm", "-w", "-ferror-limit=0"])
            .args(&self.pass.spare_device_libraries)
            .args(driver::to_front_end(front_end))
            .args(self.appendix.flags())
            .args(driver::depfile_flags(&depfile))
            .args([self.source, "-o", output.as_str()]);
        let pass = (self.pass.arch.as_ref()).map_or("the host".to_owned(), ToString::to_string);
        let title = format!("`{}` did not compile for {pass}", self.unit.name);
        (self.precompiled).compile(clang, &|clang| tool::run(clang, ErrorKind::Compile, &title))?;
        Ok(String::from_utf8_lossy(&files::read(output)?).into_owned())
    }
}

fn add(
    session: &mut Session,
    unit: &Unit,
    pass: Arc<Pass>,
    header: Option<Choice>,
    appendix: String,
    work: impl FnOnce(&mut Run) -> Result<String> + Send + 'static,
) -> Result<JobId> {
    let (library, unit) = (session.own(), unit.clone());
    let source = session.source_of(&unit).unwrap_or_default().to_owned();
    let side = if pass.arch.is_some() {
        "device"
    } else {
        "host"
    };
    let name = format!("{}-{side}-signatures", unit.cuid);
    let appendix = Appendix::new(session.config, library, &source, &name, appendix);
    let mut key = pass.key();
    key.push(KeyPart::new(
        "the kind of job",
        Digest::of(SIGNATURES.0.as_bytes()),
    ));
    key.extend(library.source_key(&source, &unit)?);
    key.extend(header.iter().map(|it| it.key.clone()).chain(appendix.key()));
    let label = Label::new(JobKind::Signatures, &unit.name, pass.arch.as_ref());
    let (after, size) = (
        header.as_ref().map(|it| it.job),
        library.source_size(&source),
    );
    let mut job = label.job(size, key, &library.inputs, move |context| {
        let mut run = Run {
            pass: &pass,
            unit: &unit,
            source: &source,
            context,
            appendix,
            precompiled: Precompiled::of_choice(context, &pass, header)?,
        };
        let text = work(&mut run)?;
        let mut read = driver::files_read(&context.scratch.join("out.d"))?;
        run.precompiled.finish(&mut read);
        Ok(Product {
            outputs: vec![(SIGNATURES, Artifact::Bytes(text.into_bytes()))],
            ..pass.headers.track(Some(&source), &read, context.started)
        })
    });
    job.after = after;
    Ok(session.add(job))
}
