//! The NVIDIA back end: nvcc for each file, and one device link.

mod compile;
mod link;
mod nvcc;
mod plan;

use hip_toolchain::arch::{Arch, NvidiaArch};
use hip_toolchain::discovery::{Cuda, Tools};
use hip_toolchain::{Error, ErrorKind, Result};

use super::{Built, Session};
use crate::config::Packs;
use crate::config::options::Output;

pub fn build(session: &mut Session) -> Result<Built> {
    let config = session.config;
    let cuda = Cuda::find(&config.env)?;
    let archs = config
        .archs
        .as_ref()
        .map_or(Ok(Vec::new()), |request| cuda.narrow(request))?;
    let nvidia_archs: Vec<NvidiaArch> = archs.iter().filter_map(Arch::as_nvidia).cloned().collect();
    refuse_what_does_not_apply(session, &nvidia_archs)?;
    session.report.compiler = cuda.version_line()?;
    let (content, residents) = plan::compile_and_link(session, &cuda, &nvidia_archs)?;
    // Without `static=`, the static runtime is left to the final link, so that a program has only
    // one. `static:-bundle` would do that too, but rustc refuses it twice from one build script.
    let libraries = Cuda::RUNTIME_LIBRARIES;
    Ok(Built {
        content,
        archs,
        library_folders: vec![cuda.libraries],
        libraries: libraries.map(str::to_owned).to_vec(),
        residents,
    })
}

fn refuse_what_does_not_apply(session: &mut Session, archs: &[NvidiaArch]) -> Result<()> {
    let config = session.config;
    if let Some(launcher) = &config.launcher {
        session.warnings.add(&format!(
            "nvcc is not run through `{launcher}`; `HIP_BUILD_CACHE` shares its results"
        ));
    }
    let imports_archives = session
        .parties
        .iter()
        .any(|party| party.import.is_some() && !party.library.archives.is_empty());
    let (what, remedy) = if matches!(config.packs, Packs::Require | Packs::Write(_)) {
        (
            "prebuilt packs",
            "compile from source, or ship programs made by `cargo hip package`",
        )
    } else if config.exported_kernels.is_some() {
        (
            "`export_kernels`",
            "give the module only the files of those kernels",
        )
    } else if config.output == Output::Module && !archs.iter().all(NvidiaArch::has_machine_code) {
        (
            "a module of PTX alone",
            "list real archs such as `sm_90`: PTX cannot be linked ahead of time",
        )
    } else if imports_archives {
        (
            "a device library that has a `device_archive`",
            "add the archive in the crate whose kernels call it",
        )
    } else {
        return Ok(());
    };
    Err(Error::new(
        ErrorKind::Unsupported,
        format!("the NVIDIA platform does not support {what}"),
    )
    .help(remedy))
}
