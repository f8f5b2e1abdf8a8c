//! A build from start to end: check the configuration, run a back end, and emit the result.

use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::arch::Platform;
use hip_toolchain::report::{self, FallbackKind, Report};
use hip_toolchain::support::env::Env;
use hip_toolchain::support::{SortedSet, files, lock};
use hip_toolchain::{Error, ErrorKind, Result};

use crate::config::options::{Options, Output};
use crate::config::{self, Config};
use crate::emit::cargo::Directives;
use crate::engine::cache::Cache;
use crate::engine::snapshot::Snapshot;
use crate::session::{Built, Session, Splitting, open_cache};
use crate::{amd, emit, nvidia};

/// A build starts over if a file changes while it runs, up to this many times in all.
const MAX_ATTEMPTS: usize = 3;

/// Builds one library or module, and returns its path.
pub fn run(
    options: &Options,
    name: &str,
    output: Output,
    env: &Arc<Env>,
    directives: &mut Directives,
) -> Result<Utf8PathBuf> {
    // Two builds at once would both spend the one token that a build script comes with.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = lock(&ONE_AT_A_TIME);
    let began = Instant::now();
    let name = config::library_name(name)?;
    let path = config::output_path(env.cargo("OUT_DIR")?.into(), name, output);
    if env.get("DOCS_RS").is_some() {
        directives.describe_build("", "");
        // `include_bytes!` needs a file.
        return (output == Output::Module)
            .then(|| files::write(&path, &[]))
            .transpose()
            .map(|_| path);
    }
    // A script that carries on after a failure must not find the previous build's output.
    let _ = std::fs::remove_file(&path);

    let config = Config::resolve(options, name, output, Arc::clone(env))?;
    let cache = Arc::new(open_cache(&config)?);
    let mut report = new_report(&config, &path);
    let result = build(&config, &cache, &mut report, began, directives)
        .and_then(|mut built| emit::output(&config, &mut built, &path, directives).map(|()| built));
    match &result {
        Ok(built) => report.archs = built.archs.iter().map(ToString::to_string).collect(),
        Err(error) => report.error = Some(error.to_string()),
    }
    cache.prune(result.is_ok());
    report.duration_us = began.elapsed().as_micros() as u64;
    let reported = emit::write_json(&report::path(&config.out_dir, name), &report);
    result.and(reported).map(|()| path)
}

/// Adds the `rerun-if` lines for all that [`run`] has looked at, whether or not it succeeded.
pub fn watch(name: &str, env: &Env, directives: &mut Directives) {
    if let (Some(out_dir), Ok(name)) = (
        env.peek("OUT_DIR").map(Utf8Path::new),
        config::library_name(name),
    ) {
        let work_dir = out_dir.join(report::WORK_FOLDER).join(name);
        emit::watch::add(env, out_dir, &work_dir, directives);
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
    loop {
        let mut session = Session::new(config, cache, &snapshot, report, began)?;
        session.suspects.clone_from(&suspects);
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
        let has_new_suspects = session.suspects.len() > suspects.len();
        suspects.clone_from(&session.suspects);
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
            Err(error) if has_new_suspects && error.kind() == ErrorKind::Link => continue,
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
        return built;
    }
}

fn new_report(config: &Config, output: &Utf8Path) -> Report {
    let (library, request) = (&config.library, config.archs.as_ref().ok());
    Report {
        format: report::FORMAT,
        package: library.package.clone(),
        package_dir: library.roots.package().to_owned(),
        library: library.name.clone(),
        output: output.to_owned(),
        target: config.target.triple.clone(),
        platform: config.platform,
        archs: request
            .iter()
            .flat_map(|request| &request.wanted)
            .map(|wanted| wanted.arch.to_string())
            .collect(),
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
        sources: library.sources.iter().map(Utf8PathBuf::from).collect(),
        ..Report::default()
    }
}
