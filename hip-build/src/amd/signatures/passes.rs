//! The device pass, which describes a file's kernels and variables, and the host pass, which checks
//! their types.

use std::sync::Arc;

use hip_toolchain::Result;
use hip_toolchain::format::json;
use hip_toolchain::support::{CollectVec, SortedSet};

use super::run::{PROBE, Run, add};
use crate::amd::compile::Plans;
use crate::amd::driver::Pass;
use crate::amd::pch::Choice;
use crate::bindings::compare::Comparison;
use crate::bindings::model::{Entry, File, Kind, Shape};
use crate::bindings::read::llvm_ir::Module;
use crate::bindings::read::{DebugInfo, Describer};
use crate::bindings::{self, instance_error, plain_symbol};
use crate::config::instances;
use crate::config::library::Instance;
use crate::digest::Digest;
use crate::groups::Unit;
use crate::ids::JobId;
use crate::session::Session;

/// The job's entries name no archs.
pub fn add_device_pass(
    session: &mut Session,
    unit: &Unit,
    pass: Arc<Pass>,
    header: Option<Choice>,
) -> Result<JobId> {
    let library = &session.config.library;
    let source = session.source_of(unit).unwrap_or_default();
    let own = library.instances_of(source);
    // With `auto*`, a type from an unnamed namespace would make a pointer local, and clang drop it.
    let text = instances::appendix(library, source)
        + &bindings::pointers_to(&own, "__device__ void*", "(void*)");
    let path = library.roots.portable(source);
    add(session, unit, pass, header, text, move |run| {
        let text = run.compile()?;
        let mut file = describe(&Module::new(&text), &own, &path)?;
        // Otherwise a template that is only pointed to would have fields only while the body uses one.
        let pending = file
            .types
            .iter()
            .filter(|it| it.is_declaration() && it.key.contains('<'));
        let mut keys = pending.map(|it| it.key.clone()).collect_vec();
        if !keys.is_empty() {
            file = describe(
                &Module::new(&run.compile_with_probes(&mut keys)?),
                &own,
                &path,
            )?;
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
        if !bindings::is_pointer_to_one_of(instances, &variable.symbol) {
            describer.add(&variable, is_managed);
        }
    }
    Ok(describer.finish(path))
}

/// The host pass has no debug information for kernels. So it gets a variable that points to each
/// struct, union or enum that a signature names, and to each instance that could be another kernel here.
pub fn add_host_pass(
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
    let library = &session.config.library;
    let (instances, symbols) =
        instances_to_check(&file, library.instances_of(&library.sources[index]));
    let is_needed = !keys.is_empty() || !instances.is_empty();
    let step = is_needed.then(|| plans.step(session, index, None));
    let Some(step) = step.flatten() else {
        return Ok(None);
    };
    // The comment puts all that the job compares into its key.
    let mut compared = vec![json::to_string(&file.types), keys.join(";")];
    compared.extend_from_slice(&symbols);
    let text = format!("\n\n// {}\n", Digest::of_parts(&compared).as_str())
        + &bindings::pointers_to(&instances, "void*", "(void*)");
    let work = move |run: &mut Run| {
        compare_with_host(run, &file, keys, &instances, &symbols).map(|()| String::new())
    };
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

/// The instances that could be other kernels on the host, and the symbol of each on the device.
fn instances_to_check(file: &File, instances: Vec<Instance>) -> (Vec<Instance>, Vec<String>) {
    let with_symbol = |instance: Instance| {
        let is_it = |it: &&Entry| it.kind == Kind::Instance && it.name.local == instance.name;
        let symbol = &file.entries.iter().find(is_it)?.symbol;
        let name = plain_symbol::name(symbol);
        let is_spelled = name.is_some_and(|name| plain_symbol::is_spelled_by(&name, &instance));
        (!is_spelled).then(|| (instance, symbol.clone()))
    };
    instances.into_iter().filter_map(with_symbol).unzip()
}

fn compare_with_host(
    run: &mut Run,
    file: &File,
    mut keys: Vec<String>,
    instances: &[Instance],
    symbols: &[String],
) -> Result<()> {
    let text = run.compile_with_probes(&mut keys)?;
    let module = Module::new(&text);
    let mut describer = Describer::new(&module);
    let variables = (0..keys.len()).map(|it| module.variable_named(&format!("{PROBE}_{it}")));
    let host_keys = variables.map(|it| describer.add_type_of(it?)).collect_vec();
    let host = describer.finish(&file.path);
    let mut archs = file.entries.iter().flat_map(|it| &it.archs);
    let arch = archs.next().map_or("the GPU", String::as_str);
    let mut comparison = Comparison::new([&host, file], ["the host", arch]);
    for (host_key, key) in host_keys.iter().zip(&keys) {
        if let Some(host_key) = host_key {
            comparison.definitions((host_key, key))?;
        }
    }
    for (instance, on_device) in instances.iter().zip(symbols) {
        let on_host = module.value_of(&bindings::pointer_to(instance));
        let on_host = on_host.ok_or_else(|| instance_error(instance))?;
        // On the device, the symbol of a `static` kernel has a suffix.
        if !on_device.starts_with(&on_host) {
            comparison.instance(&instance.name, [&on_host, on_device])?;
        }
    }
    Ok(())
}
