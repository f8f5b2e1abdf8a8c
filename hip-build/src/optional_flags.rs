//! Asks the compiler about the flags of `flag_if_supported`.

use hip_toolchain::Result;
use hip_toolchain::arch::Arch;
use hip_toolchain::discovery::Toolchain;
use hip_toolchain::support::files;

use crate::config::flags::Flags;
use crate::config::{Config, archs};
use crate::{amd, nvidia};

/// Fills in which flags are refused. A missing toolchain is left for the build to report, since a
/// pack may serve it.
pub fn probe(config: &mut Config) -> Result<()> {
    let library = &config.library;
    if library.flag_sets().iter().all(|it| it.optional.is_empty()) {
        return Ok(());
    }
    let Ok(toolchain) = Toolchain::find(&config.env, config.platform) else {
        return Ok(());
    };
    let mut in_force = match &config.archs {
        Ok(request) => archs::supported(request, &*toolchain)?,
        Err(_) => Vec::new(),
    };
    if let Some(filter) = &library.only_archs {
        in_force.retain(|arch| filter.allows(arch));
    }
    let (scratch, package) = (config.work_dir().join("trial"), library.roots.package());
    let (package, object) = (package.to_owned(), scratch.join("trial.o"));
    files::create_dir(&scratch)?;
    let mut answers: Vec<(Vec<String>, bool)> = Vec::new();
    let mut ask = |flags: &mut Flags, archs: &[Arch]| -> Result<()> {
        for flag in &flags.optional {
            let trial = match &toolchain {
                Toolchain::Rocm(rocm) => amd::trial(rocm, &config.target, archs, flag),
                Toolchain::Cuda(cuda) => nvidia::trial(cuda, archs, flag, &object),
            };
            if !answers.iter().any(|(args, _)| *args == trial.args) {
                let status = trial.clone().in_folder(&package).run()?.status;
                answers.push((trial.args.clone(), status.success()));
            }
            if answers.contains(&(trial.args, false)) {
                flags.refused.push(flag.clone());
            }
        }
        Ok(())
    };
    ask(&mut config.library.flags, &in_force)?;
    for file in &mut config.library.file_settings {
        let mut archs = in_force.clone();
        archs.retain(|arch| file.only_archs.iter().all(|filter| filter.allows(arch)));
        ask(&mut file.flags, &archs)?;
    }
    let _ = std::fs::remove_dir_all(scratch);
    Ok(())
}
