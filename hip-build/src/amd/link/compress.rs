//! Compressed bundles. The toolchain's bundler writes them, with the method that its release reads.

use std::sync::Arc;

use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::{Rocm, Version};
use hip_toolchain::format::bundle;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, files};
use hip_toolchain::{Error, ErrorKind, Result};

use crate::digest::Digest;
use crate::engine::inputs::Inputs;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Product};
use crate::session::{Job, Label, Session, tool};

/// The output of a job: the compressed bundle.
pub const BUNDLE: Name = Name("bundle");

/// Every runtime that reads compressed bundles reads this version.
const FORMAT_VERSION: u16 = 2;
const REMEDY: &str = "remove `compress(true)`, or use a newer ROCm";

/// Fails if the HIP runtime of this version could not load a compressed bundle for `archs`.
pub fn check_compression(version: Version, archs: &[TargetId]) -> Result<()> {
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

/// The toolchain's `clang-offload-bundler`.
pub struct Compressor {
    bundler: Invocation,
    identity: Digest,
    inputs: Arc<Inputs>,
}

impl Compressor {
    pub fn new(session: &Session, rocm: &Rocm) -> Result<Self> {
        let path = rocm.tool("clang-offload-bundler")?;
        let inputs = Arc::clone(&session.own().inputs);
        Ok(Self {
            bundler: rocm.invocation(&path),
            identity: tool::identify(&inputs, &[&path]),
            inputs,
        })
    }

    /// `name` is for messages.
    pub fn job(&self, name: &str, bundle: Vec<u8>) -> Job {
        let key = vec![
            KeyPart::new("the bundler", self.identity.clone()),
            KeyPart::new("the bundle", Digest::of(&bundle)),
        ];
        let (bundler, size) = (self.bundler.clone(), bundle.len() as u64);
        let work = move |context: &Context| compress(bundler, &bundle, context);
        Label::new(JobKind::Compress, name, None).job(size, key, &self.inputs, work)
    }
}

/// The bundler cannot compress a finished bundle, so it gets the entries and bundles them again.
fn compress(bundler: Invocation, bytes: &[u8], context: &Context) -> Result<Product> {
    let entries = bundle::read(bytes)?.entries;
    let ids = entries.iter().map(|entry| entry.id).collect_vec();
    let mut command = bundler
        .clone()
        .in_folder(&context.scratch)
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
        files::write(&context.scratch.join(index.to_string()), entry.bytes)?;
        command = command.arg(format!("-input={index}"));
    }
    tool::run(
        command,
        ErrorKind::Unsupported,
        "the toolchain's bundler cannot compress",
    )
    .map_err(|error| error.help(REMEDY))?;
    let compressed = files::read(context.scratch.join("out"))?;
    if bundle::compressed_version(&compressed) != Some(FORMAT_VERSION) {
        let message = format!(
            "`{}` does not write compressed bundles of version {FORMAT_VERSION}, which runtimes read",
            bundler.program
        );
        return Err(Error::new(ErrorKind::Unsupported, message).help(REMEDY));
    }
    Ok(Product::single(BUNDLE, Artifact::Bytes(compressed)))
}
