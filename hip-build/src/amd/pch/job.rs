//! The jobs that precompile a preamble for one pass.
//!
//! A shared header is chained onto the base's, whose templates are instantiated. So no file repeats
//! that work, and an edit of the shared header leaves the base's as it is.

use std::sync::Arc;

use hip_toolchain::report::JobKind;
use hip_toolchain::support::CollectVec;

use super::content::Content;
use super::header::{Header, REASON};
use super::maker::Maker;
use crate::amd::driver::Pass;
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart, Product};
use crate::ids::JobId;
use crate::session::{Job, Label};

/// Precompiles a base, which needs no survey.
pub fn base(pass: &Arc<Pass>, base: Content) -> Job {
    let label = Label::new(JobKind::Precompile, &base.label, pass.arch.as_ref());
    let mut key = pass.key();
    key.push(key_part(pass, None, &base));
    let job_pass = Arc::clone(pass);
    let work = move |context: &Context| {
        let mut maker = Maker::new(&job_pass, context, None)?;
        match maker.make_base(&base)? {
            None => maker.into_product(),
            Some(obstacle) => {
                let reason = format!("{}: {obstacle}", base.label);
                Ok(with_reason(maker.into_product_with(&[]), reason))
            }
        }
    };
    label.job(0, key, &pass.inputs, work)
}

/// Precompiles `wanted`, which has been surveyed. If that turns out to be unsafe, the result is that
/// of `base_job`.
pub fn shared(pass: &Arc<Pass>, wanted: Content, base: &Content, base_job: JobId) -> Job {
    let label = Label::new(JobKind::Precompile, &wanted.label, pass.arch.as_ref());
    let mut key = pass.key();
    key.push(key_part(pass, Some(&wanted), base));
    let (job_pass, has_hip_header) = (Arc::clone(pass), !base.source.is_empty());
    let work = move |context: &Context| {
        let base = context
            .prerequisite
            .as_deref()
            .map(Header::load)
            .transpose()?
            .flatten();
        // HIP 5's `threadIdx.x` is a static member of a template. If the upper header instantiates
        // it, clang does not save that it is a device constant, and every kernel fails to compile.
        let can_chain = !has_hip_header || job_pass.hip_version.0 > 5;
        let mut maker = Maker::new(&job_pass, context, base.clone().filter(|_| can_chain))?;
        match maker.make_shared(&wanted, has_hip_header)? {
            None => maker.into_product(),
            Some(obstacle) => {
                let mut product =
                    maker.into_product_with(base.as_ref().map_or(&[], |it| &it.files));
                if let Some(base) = base {
                    base.pass_on(&mut product)?;
                }
                Ok(with_reason(
                    product,
                    format!("{}: {obstacle}", wanted.label),
                ))
            }
        }
    };
    Job {
        after: Some(base_job),
        ..label.job(1, key, &pass.inputs, work)
    }
}

/// Stands for the arguments of [`base`] or [`shared`].
pub fn key_part(pass: &Pass, wanted: Option<&Content>, base: &Content) -> KeyPart {
    let digests = wanted.into_iter().chain([base]).map(|it| it.digest(pass));
    let digests = digests.collect_vec();
    let digest = Digest::of_parts(digests.iter().map(Digest::as_str));
    KeyPart::new("the precompiled headers", digest)
}

fn with_reason(mut product: Product, reason: String) -> Product {
    (product.outputs).push((REASON, Artifact::Bytes(reason.into_bytes())));
    product
}
