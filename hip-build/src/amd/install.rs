//! The ROCm install, and which archs and options it supports.

use hip_toolchain::arch::{Arch, TargetId};
use hip_toolchain::discovery::{Rocm, Runtime, Tools, Version, faults};
use hip_toolchain::support::CollectVec;
use hip_toolchain::{Error, ErrorKind, Result};

use super::link;
use crate::config::{Config, archs};
use crate::session::Session;

/// A missing part is not yet a failure: a pack needs no compiler, and a module no runtime.
pub struct Install {
    pub rocm: Result<Rocm>,
    runtime: Result<Runtime>,
}

impl Install {
    pub fn find(config: &Config) -> Self {
        Self {
            rocm: Rocm::find(&config.env),
            runtime: Runtime::find(&config.env),
        }
    }

    pub fn runtime(&self) -> Option<&Runtime> {
        self.runtime.as_ref().ok()
    }

    /// Fails if the output needs a runtime and there is none.
    pub fn runtime_to_link(&self, config: &Config) -> Result<Option<&Runtime>> {
        match &self.runtime {
            _ if config.output.is_device_only() => Ok(None),
            Ok(runtime) => Ok(Some(runtime)),
            // The target's runtime may be in a sysroot that only the linker knows.
            Err(_) if config.target.is_cross => Ok(None),
            Err(error) => Err(error.clone()),
        }
    }

    /// As [`supported_archs`], with none in place of any error.
    pub fn buildable_archs(&self, config: &Config) -> Vec<TargetId> {
        let rocm = self.rocm.as_ref().ok();
        rocm.and_then(|rocm| supported_archs(config, rocm).ok())
            .unwrap_or_default()
    }

    /// Fails if the runtime could not load the build's bundles. Without a compiler, the bundles are
    /// uncompressed and hold only archs of a pack, whose own build has passed this check.
    pub fn check_limits(&self, config: &Config, archs: &[TargetId]) -> Result<()> {
        let Ok(rocm) = &self.rocm else {
            return Ok(());
        };
        link::check_table_size(archs)?;
        if config.compress {
            link::check_compression(self.runtime_version().unwrap_or(rocm.hip_version), archs)?;
        }
        Ok(())
    }

    /// Warns if code built with these headers may not link with the installed runtime.
    pub fn warn_of_old_runtime(&self, session: &mut Session) {
        if let (Ok(rocm), Some(runtime)) = (&self.rocm, self.runtime_version()) {
            if let Some(warning) = faults::old_runtime_warning(rocm.hip_version, runtime) {
                session.warnings.add(&warning);
            }
        }
    }

    fn runtime_version(&self) -> Option<Version> {
        self.runtime()?.version
    }
}

/// See [`archs::supported`]. A device library may have none.
pub fn supported_archs(config: &Config, rocm: &Rocm) -> Result<Vec<TargetId>> {
    let archs = match &config.archs {
        Ok(request) => archs::supported(request, rocm)?,
        Err(_) => Vec::new(),
    };
    Ok(archs.iter().filter_map(Arch::as_amd).cloned().collect_vec())
}

/// If the driver refused a command, the likeliest cause is an arch that it does not know. Returns
/// the error that says so, or else `error`.
pub fn blame_unsupported_arch(config: &Config, rocm: &Rocm, error: Error) -> Error {
    match &config.archs {
        Ok(request) if error.kind() == ErrorKind::Toolchain => match rocm.narrow(request) {
            Err(unsupported) if unsupported.kind() == ErrorKind::Arch => unsupported,
            _ => error,
        },
        _ => error,
    }
}
