//! What a crate needs to be checked or documented when no kernel is built.

use hip_toolchain::Result;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;

use super::script::Script;
use super::{index, modules};
use crate::config::options::{Options, Output};
use crate::config::paths::Paths;
use crate::config::{Skip, archs, sources};
use crate::roots::Roots;

/// No such library exists. Only a compile that goes on to make code looks for it, and then its name
/// is in the error.
const MISSING_LIBRARY: &str = "HIP_BUILD_SKIP-is-set-so-no-kernels-were-built--unset-it-to-build";

pub fn write(
    options: &Options,
    paths: &Paths,
    reason: Skip,
    env: &Env,
    script: &mut Script,
) -> Result<()> {
    let roots = || {
        Ok(Roots::new(
            env.cargo("CARGO_MANIFEST_DIR")?.into(),
            Vec::new(),
        ))
    };
    match paths.kind {
        Output::Modules => {
            let sources = roots().and_then(|roots| sources::list(options, &roots, env))?;
            modules::check_names(&sources)?;
            modules::write(paths, &sources, Vec::new())?;
        }
        Output::Module => _ = modules::write(paths, &[], Vec::new())?,
        _ => files::write(&paths.index, index::of_library(&[], &[]).as_bytes())?,
    }
    let mut platform = None;
    if reason == Skip::Requested {
        (script.directives).add("rustc-link-lib", format!("static={MISSING_LIBRARY}"));
        platform = archs::select(options, env).ok().map(|selected| selected.0);
    }
    script.describe_build(&paths.name, &[], platform);
    // The scripts of dependents may read this before they reach hip-build.
    if let Some(folder) = options.exported_includes.first() {
        let folder = roots()?.package().as_std_path().join(folder);
        script.directives.add("include", folder.display());
    }
    Ok(())
}
