//! A build from start to end: check the configuration, run a back end, and emit the result.

use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::arch::{Arch, Platform, platform_from_env};
use hip_toolchain::report::{self, FallbackKind, Report};
use hip_toolchain::support::env::Env;
use hip_toolchain::support::{CollectVec, SortedSet};
use hip_toolchain::{Error, ErrorKind, Result};

use crate::config::options::{Options, Output};
use crate::config::paths::Paths;
use crate::config::{self, Config, Skip, archs, instances};
use crate::emit::cargo::Directives;
use crate::emit::script::Script;
use crate::engine::cache::Cache;
use crate::engine::snapshot::Snapshot;
use crate::session::{Built, Session, Splitting, open_cache};
use crate::{amd, emit, nvidia, optional_flags};

/// A build starts over if a file changes while it runs, up to this many times in all.
const MAX_ATTEMPTS: usize = 3;

/// Builds one library or module and returns its path, or for several modules that of their index.
pub fn run(
    options: &Options,
    name: &str,
    output: Output,
    env: &Arc<Env>,
    script: &mut Script,
) -> Result<Utf8PathBuf> {
    let name = config::library_name(name)?;
    let paths = Paths::new(env.cargo("OUT_DIR")?.into(), name, output);
    script.forget_earlier_runs(&paths.out_dir);
    // A script that carries on after a failure must not find the previous build's output.
    paths.remove();
    let result = build_or_skip(options, &paths, env, script);
    if result.is_err() || !options.bindings {
        let _ = std::fs::remove_file(&paths.bindings);
        let _ = std::fs::remove_file(report::signatures_path(&paths.out_dir, name));
    }
    result.map(|()| paths.returned())
}

fn build_or_skip(
    options: &Options,
    paths: &Paths,
    env: &Arc<Env>,
    script: &mut Script,
) -> Result<()> {
    let (began, name, output) = (Instant::now(), paths.name.as_str(), paths.kind);
    if options.bindings && !cfg!(feature = "bindings") {
        return Err(Error::new(ErrorKind::Config, "`bindings(true)` needs hip-build's feature `bindings`")
            .help(r#"add `features = ["bindings"]` to hip-build under [build-dependencies] in Cargo.toml"#));
    }
    if let Some(reason) = Skip::from_env(env)? {
        emit::placeholder::write(options, paths, reason, env, script)?;
        #[cfg(feature = "bindings")]
        if options.bindings {
            write_unbuilt_bindings(options, paths, env)?;
        }
        return Ok(());
    }

    let mut config = Config::resolve(options, name, output, Arc::clone(env))
        .map_err(|error| archs::blame_missing_toolchain(error, options, env))?;
    if output == Output::Modules {
        emit::modules::check_names(&config.sources)?;
    }
    warn_of_choices(&config, options, script);
    optional_flags::probe(&mut config)?;
    let cache = Arc::new(open_cache(&config)?);
    let mut report = new_report(&config, options, &paths.output);
    let result = build(&config, &cache, &mut report, began, &mut script.directives)
        .and_then(|built| emit::output(&config, built, paths, &mut report, script));
    report.error = result.as_ref().err().map(Error::to_string);
    cache.prune(result.is_ok());
    report.duration_us = began.elapsed().as_micros() as u64;
    let reported = emit::write_json(&report::path(&config.out_dir, name), &report);
    result.and(reported)
}

/// The crate's code has to type-check where nothing is built. A compiler knows the signatures best,
/// and takes little time for them alone.
#[cfg(feature = "bindings")]
fn write_unbuilt_bindings(options: &Options, paths: &Paths, env: &Arc<Env>) -> Result<()> {
    use crate::bindings;

    let from_compiler = || {
        let mut options = options.clone();
        if let (platform, Err(_)) = archs::select(&options, env)? {
            let any = if platform == Platform::Amd {
                "gfx90a"
            } else {
                "sm_80"
            };
            options.selection.archs = Some(vec![any.to_owned()]);
        }
        let mut config = Config::resolve(&options, &paths.name, paths.kind, Arc::clone(env))?;
        optional_flags::probe(&mut config)?;
        let cache = Arc::new(open_cache(&config)?);
        let snapshot = Arc::new(Snapshot::new(Arc::clone(&cache)));
        let mut report = new_report(&config, &options, &paths.output);
        let mut session = Session::new(&config, &cache, &snapshot, &mut report, Instant::now())?;
        let parts = match config.platform {
            Platform::Amd => amd::signatures::alone(&mut session),
            Platform::Nvidia => nvidia::signatures_alone(&mut session),
        };
        session.finish();
        bindings::compare::unite_all(&parts?)
    };
    let files = match from_compiler() {
        Ok(files) => files,
        Err(cause) => match bindings::stored::find(&paths.name, &paths.out_dir, env)? {
            Some(files) => files,
            None => return bindings::write_absent(paths, &cause),
        },
    };
    bindings::write_unbuilt(files, options.exported_kernels.as_deref(), paths)
}

/// Says where the build is not for the GPUs that its user may expect.
fn warn_of_choices(config: &Config, options: &Options, script: &mut Script) {
    if let Some(request) = config.archs.as_ref().ok().filter(|it| it.is_fallback) {
        let archs = request.archs().iter().map(Arch::to_string).collect_vec();
        script.warn_once(format!(
            "no GPU was found for `native`, so the archs are `fallback-archs`: {}; `HIP_ARCHS` can name others",
            archs.join(", ")
        ));
    }
    let library = &config.library;
    for filter in library.sources.iter().flat_map(|it| library.filters_of(it)) {
        for arch in &filter.named() {
            let Some(unknown) = arch.as_amd().filter(|it| it.known().is_none()) else {
                continue;
            };
            script.warn_once(format!(
                "`only_archs` names `{unknown}`, which hip-build does not know; if it is misspelt, kernels are left out"
            ));
        }
    }
    let from_env = platform_from_env(&config.env).ok().flatten();
    if let Some((chosen, named)) = options.selection.platform.zip(from_env) {
        if chosen != named {
            script.warn_once(format!(
                "building for the platform `{chosen}`, which the build script chose, though `HIP_PLATFORM` is `{named}`"
            ));
        }
    }
}

fn build(
    config: &Config,
    cache: &Arc<Cache>,
    report: &mut Report,
    began: Instant,
    directives: &mut Directives,
) -> Result<Built> {
    let snapshot = Arc::new(Snapshot::new(Arc::clone(cache)));
    let mut attempt = 1;
    let mut split_link_error = None;
    let mut retry = Splitting::HasFailed;
    let mut suspects = SortedSet::new();
    let mut other_nvcc_mode = None;
    loop {
        let mut session = Session::new(config, cache, &snapshot, report, began)?;
        session.suspects.clone_from(&suspects);
        session.other_nvcc_mode.clone_from(&other_nvcc_mode);
        if let Some(error) = &split_link_error {
            session.splitting = retry;
            let (name, detail) = (&config.library.name, Error::to_string(error));
            session.fall_back(FallbackKind::GroupDidNotLink, name, detail);
        }
        let built = match config.platform {
            Platform::Amd => amd::build(&mut session),
            Platform::Nvidia => nvidia::build(&mut session),
        };
        let was_split = session.splitting == Splitting::Tried;
        let left_libraries_out = config.platform == Platform::Amd
            && session.imports().next().is_some()
            && retry != Splitting::NeedsLibraries;
        let has_learnt =
            session.suspects.len() > suspects.len() || session.other_nvcc_mode != other_nvcc_mode;
        suspects.clone_from(&session.suspects);
        other_nvcc_mode = session.other_nvcc_mode.take();
        let warnings = session.finish();
        let built = match built {
            Err(error) if was_split && error.kind() == ErrorKind::Link => {
                split_link_error = Some(error);
                continue;
            }
            Err(error) if left_libraries_out && error.kind() == ErrorKind::Link => {
                split_link_error.get_or_insert(error);
                retry = Splitting::NeedsLibraries;
                continue;
            }
            Err(error) if has_learnt && error.kind() == ErrorKind::Link => continue,
            // A group's error is about fewer files, so says more.
            Err(error) if error.kind() == ErrorKind::Link => {
                Err(split_link_error.take().unwrap_or(error))
            }
            built => built,
        };
        // Passes that saw different versions of a file do not fit together.
        let is_consistent = built.is_err() || report.jobs.is_empty() || !snapshot.refresh();
        if !is_consistent && attempt < MAX_ATTEMPTS {
            attempt += 1;
            continue;
        }
        if !is_consistent {
            directives.warn("files kept changing while they were compiled; the next build will look at them again");
            directives.add("rerun-if-changed", config.work_dir().join("never-exists"));
        }
        directives.warn(warnings.text());
        return built.map_err(instances::explain);
    }
}

fn new_report(config: &Config, options: &Options, output: &Utf8Path) -> Report {
    let (library, request) = (&config.library, config.archs.as_ref().ok());
    Report {
        format: report::FORMAT,
        package: library.package.clone(),
        package_dir: library.roots.package().to_owned(),
        library: library.name.clone(),
        features: (config.env.peek("CARGO_CFG_FEATURE").into_iter())
            .flat_map(|list| list.split(',').map(str::to_owned))
            .collect_vec(),
        output: output.to_owned(),
        target: config.target.triple.clone(),
        platform: config.platform,
        platform_from_script: options.selection.platform.is_some(),
        archs: request
            .iter()
            .flat_map(|request| &request.wanted)
            .map(|wanted| wanted.arch.to_string())
            .collect_vec(),
        arch_origin: request
            .map(|request| request.origin.clone())
            .unwrap_or_default(),
        arch_source: request
            .map(|request| request.written.source())
            .unwrap_or_default(),
        started_ms: SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_millis() as u64,
        sources: library.sources.iter().map(Utf8PathBuf::from).collect_vec(),
        ..Report::default()
    }
}
