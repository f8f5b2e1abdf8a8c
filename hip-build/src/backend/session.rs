//! The state that a back end works with during one attempt at a build.

use std::sync::Arc;

use hip_toolchain::report::Report;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};

use super::diagnostics::{
    Diagnostics, {self},
};
use super::link::Unit;
use crate::config::Config;
use crate::config::exports::DeviceLibrary;
use crate::config::library::Library;
use crate::engine::cache::Cache;
use crate::engine::inputs::Inputs;
use crate::engine::job::{JobId, KeyPart, Outcome};
use crate::engine::runner::Runner;
use crate::engine::snapshot::{Found, Snapshot};
use crate::format::archive::{
    Member, {self},
};

/// One attempt at a build.
pub struct Session<'a> {
    pub config: &'a Config,
    /// The library being built, then the device libraries of its dependencies.
    pub parties: Vec<Party<'a>>,
    pub runner: Runner,
    pub report: &'a mut Report,
    pub warnings: Diagnostics,
}

/// A library whose device code takes part in a build.
#[derive(Clone)]
pub struct Party<'a> {
    pub library: &'a Library,
    pub inputs: Arc<Inputs>,
    /// Set for a dependency's library.
    pub import: Option<&'a DeviceLibrary>,
}

impl<'a> Session<'a> {
    pub fn new(
        config: &'a Config,
        cache: &Arc<Cache>,
        snapshot: &Arc<Snapshot>,
        runner: Runner,
        report: &'a mut Report,
    ) -> Result<Self> {
        let party = |library: &'a Library, import| {
            let roots = library.roots.clone();
            let inputs = Inputs::new(roots, snapshot.clone(), cache.clone(), config.env.clone());
            Party {
                library,
                inputs: Arc::new(inputs),
                import,
            }
        };
        let mut parties = vec![party(&config.library, None)];
        for import in config
            .imports
            .iter()
            .filter_map(|export| export.device.as_ref())
        {
            check_platform(config, import)?;
            // Without relocatable device code, nothing can call into another library.
            if config.library.flags.rdc {
                parties.push(party(&import.library, Some(import)));
            }
        }
        Ok(Self {
            config,
            parties,
            runner,
            report,
            warnings: Diagnostics::default(),
        })
    }

    /// The library being built.
    pub fn own(&self) -> &Party<'a> {
        &self.parties[0]
    }

    /// Waits for a job of the library being built, and keeps its warnings.
    pub fn wait(&mut self, job: JobId) -> Result<Arc<Outcome>> {
        let outcome = self.wait_quietly(job)?;
        self.warnings.add(&outcome.diagnostics);
        Ok(outcome)
    }

    /// Waits for a unit's compile. A dependency's warnings were shown when it was built.
    pub fn wait_for_unit(&mut self, unit: &Unit, job: JobId) -> Result<Arc<Outcome>> {
        if unit.is_own() {
            self.wait(job)
        } else {
            self.wait_quietly(job)
        }
    }

    /// Waits for a job. The error holds that of every job that has failed.
    fn wait_quietly(&mut self, job: JobId) -> Result<Arc<Outcome>> {
        self.runner
            .wait(job)
            .map_err(|first| diagnostics::merge(&first, self.runner.failures()))
    }
}

impl Party<'_> {
    /// How to name one of this library's files to people.
    pub fn display(&self, path: &str) -> String {
        let path = self.library.roots.portable(path);
        match self.import {
            Some(_) => format!("{path} of {}", self.library.package),
            None => path,
        }
    }

    /// Hashes and watches a file that the build script named.
    pub fn source_digest(&self, path: &str) -> Result<Digest> {
        let place = self.library.roots.locate(path);
        self.inputs.env.watch(&place);
        match self.inputs.snapshot.digest(&place) {
            Some(digest) => Ok(digest),
            None => Digest::of_file(&place).cannot("read", &place),
        }
    }

    /// A guess at how long a file takes to compile.
    pub fn source_size(&self, path: &str) -> u64 {
        match self.inputs.snapshot.look(&self.library.roots.locate(path)) {
            Found::File(stamp) => stamp.size,
            Found::Nothing | Found::Other => 0,
        }
    }

    /// The objects in a foreign archive, or a lone object, each with its name for people.
    pub fn read_archive(&self, path: &str) -> Result<Vec<(String, Member)>> {
        self.source_digest(path)?;
        let shown = self.display(path);
        let bytes = files::read(self.library.roots.locate(path))?;
        Ok(
            match archive::read(&bytes).map_err(|error| error.within(format!("`{shown}`")))? {
                Some(members) => members
                    .into_iter()
                    .map(|member| (format!("{shown}({})", member.name), member))
                    .collect(),
                None => {
                    let name = path.rsplit('/').next().unwrap_or(path).to_owned();
                    vec![(shown, Member { name, bytes })]
                }
            },
        )
    }

    /// One of this library's files, as link groups see it.
    pub fn unit(&self, index: usize, id: String, name: String) -> Unit {
        Unit {
            id,
            name,
            party: index,
            optimised: !self.library.flags.device_debug,
        }
    }

    /// The same for a source file.
    pub fn source_unit(&self, index: usize, path: &str) -> Unit {
        self.unit(
            index,
            self.library.unit_id(&self.library.roots.portable(path)),
            self.display(path),
        )
    }

    /// The parts of a compile job's key that are about its file.
    pub fn source_key(&self, source: &str, unit_id: &str) -> Result<[KeyPart; 2]> {
        Ok([
            KeyPart::new(format!("`{source}`"), self.source_digest(source)?),
            KeyPart::new(
                "the crate's name or version",
                Digest::of(unit_id.as_bytes()),
            ),
        ])
    }
}

fn check_platform(config: &Config, import: &DeviceLibrary) -> Result<()> {
    if import.platform == config.platform {
        return Ok(());
    }
    let message = format!(
        "this crate builds for the platform `{}`, but its device library `{}` was built for `{}`",
        config.platform, import.library.package, import.platform
    );
    Err(Error::new(ErrorKind::Config, message)
        .help("set `HIP_PLATFORM`, which applies to every crate"))
}
