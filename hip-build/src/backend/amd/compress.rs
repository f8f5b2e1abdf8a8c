//! Compressed bundles. The toolchain's bundler writes them, with the method that its release reads.

use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::{Rocm, Version};
use hip_toolchain::format::bundle;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{Error, ErrorKind, Result};

use crate::backend::{Session, tool};
use crate::engine::job::{Artifact, Job, KeyPart, Label, Product, Workspace};

/// Every runtime that reads compressed bundles reads this version.
const FORMAT_VERSION: u16 = 2;
const REMEDY: &str = "remove `compress(true)`, or use a newer ROCm";

/// Fails if the runtime of this version could not load the result.
pub fn check_runtime(version: Version, archs: &[TargetId]) -> Result<()> {
    let problem = if version < Version(6, 2) {
        "reads no compressed bundles; that takes 6.2"
    } else if version < Version(7, 0) && archs.iter().any(TargetId::is_generic) {
        "cannot load generic targets from a compressed bundle; that takes 7.0"
    } else {
        return Ok(());
    };
    Err(Error::new(
        ErrorKind::Unsupported,
        format!("the installed HIP runtime, {version}, {problem}"),
    )
    .help(REMEDY))
}

/// Compresses each bundle. `names` are for people.
pub fn all(
    session: &mut Session,
    rocm: &Rocm,
    names: Vec<String>,
    bundles: Vec<Vec<u8>>,
) -> Result<Vec<Vec<u8>>> {
    let bundler = rocm.tool("clang-offload-bundler")?;
    let inputs = session.own().inputs.clone();
    let identity = KeyPart::new("the bundler", tool::identify(&inputs, [bundler.as_path()]));
    let mut jobs = Vec::new();
    for (subject, bundle) in names.into_iter().zip(bundles) {
        let bundler = rocm.invocation(&bundler);
        jobs.push(session.runner.add(Job {
            label: Label {
                kind: JobKind::Compress,
                subject,
                arch: None,
            },
            key: vec![
                identity.clone(),
                KeyPart::new("the bundle", Digest::of(&bundle)),
            ],
            inputs: inputs.clone(),
            after: None,
            weight: bundle.len() as u64,
            work: Box::new(move |workspace| compress(bundler, &bundle, workspace)),
        }));
    }
    jobs.into_iter()
        .map(|job| session.wait(job)?.outputs[0].read())
        .collect()
}

fn compress(bundler: Invocation, bytes: &[u8], workspace: &Workspace) -> Result<Product> {
    let entries = bundle::read(bytes)?.entries;
    let ids: Vec<&str> = entries.iter().map(|entry| entry.id).collect();
    let mut command = bundler
        .clone()
        .in_folder(&workspace.scratch)
        .variable(
            "COMPRESSED_BUNDLE_FORMAT_VERSION",
            Some(&FORMAT_VERSION.to_string()),
        )
        .variable("OFFLOAD_BUNDLER_COMPRESS", None)
        .variable("OFFLOAD_BUNDLER_COMPRESSION_LEVEL", None)
        .args(["-type=o", "-compress", "-output=out"])
        .arg(format!("-bundle-align={}", bundle::ALIGNMENT))
        .arg(format!("-targets={}", ids.join(",")));
    for (index, entry) in entries.iter().enumerate() {
        files::write(&workspace.scratch.join(index.to_string()), entry.bytes)?;
        command = command.arg(format!("-input={index}"));
    }
    tool::run(
        command,
        ErrorKind::Unsupported,
        "the toolchain's bundler cannot compress",
    )
    .map_err(|error| error.help(REMEDY))?;
    let compressed = files::read(workspace.scratch.join("out"))?;
    if bundle::compressed_version(&compressed) != Some(FORMAT_VERSION) {
        let message = format!(
            "`{}` does not write compressed bundles of version {FORMAT_VERSION}, which runtimes read",
            bundler.program
        );
        return Err(Error::new(ErrorKind::Unsupported, message).help(REMEDY));
    }
    Ok(Product {
        outputs: vec![Artifact::Bytes(compressed)],
        ..Product::default()
    })
}
