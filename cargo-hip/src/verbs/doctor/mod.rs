//! `cargo hip doctor`.

mod finding;
mod gpus;
mod parts;
mod probe;

use std::process::ExitCode;

use finding::{Finding, Status, arch_names};
use hip_toolchain::arch::{self, Arch, Platform, Request};
use hip_toolchain::discovery::Toolchain;
use hip_toolchain::selection::SelectionError;
use hip_toolchain::{Error, ErrorKind, Result};
use serde::Serialize;

use crate::build_context::BuildContext;
use crate::cargo::{Package, Selection};
use crate::output::Output;
use crate::units::count;

const EXAMPLES: &str = "\
Examples:
  cargo hip doctor
  cargo hip doctor --arch gfx1201
  ROCM_PATH=/opt/rocm-7.2.0 cargo hip doctor --json";

/// Check the toolchain and the GPUs, and say how to fix what is wrong
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Check this list in place of the one in force
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
struct Diagnosis<'a> {
    /// Whether builds would work.
    ok: bool,
    platform: String,
    checks: &'a [Finding],
}

/// The findings so far. As text, each is printed at once, since the probe takes a while.
struct Findings<'a> {
    all: Vec<Finding>,
    live: Option<&'a Output>,
}

impl Findings<'_> {
    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) -> Result<()> {
        for finding in findings {
            self.live.map(|out| out.print(&finding)).transpose()?;
            self.all.push(finding);
        }
        Ok(())
    }

    fn count(&self, status: Status) -> usize {
        self.all
            .iter()
            .filter(|finding| finding.status == status)
            .count()
    }
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let mut findings = Findings {
        all: Vec::new(),
        live: (!args.json).then_some(out),
    };
    let platform = examine(args, &mut findings, out)?;
    let (errors, warnings) = (
        findings.count(Status::Error),
        findings.count(Status::Warning),
    );
    if args.json {
        out.json(&Diagnosis {
            ok: errors == 0,
            platform: platform.to_string(),
            checks: &findings.all,
        })?;
    }
    if errors > 0 {
        let message = format!("builds would fail: {}", count(errors, "fault"));
        return Err(Error::new(ErrorKind::Toolchain, message));
    }
    out.status(
        "Healthy",
        format_args!(
            "the toolchain builds HIP code; {}",
            count(warnings, "warning")
        ),
    );
    Ok(ExitCode::SUCCESS)
}

fn examine(args: &Args, findings: &mut Findings, out: &Output) -> Result<Platform> {
    let context = BuildContext::load(&args.selection)?;
    let packages = args.selection.hip_packages()?;
    let requests: Vec<_> = packages
        .iter()
        .map(|package| context.request(package, &args.arch, out))
        .collect();
    let named = arch::platform_from_env(&context.env)?;
    let platform = named.or(requests
        .iter()
        .flatten()
        .map(|request| request.platform)
        .next());
    let platform = platform.unwrap_or(Platform::Amd);
    let why = match named {
        Some(_) => "from `HIP_PLATFORM`",
        None if platform == Platform::Amd => "the default",
        None => "the list has NVIDIA archs alone",
    };
    findings.add([Finding::ok("platform", platform).because(why)])?;

    let toolchain = context.toolchain(platform);
    findings.add(match &toolchain {
        Ok(toolchain) => parts::examine(toolchain, &context.env),
        Err(error) => vec![Finding::error("toolchain", error)],
    })?;
    let toolchain = toolchain.ok();
    findings.add(gpus::examine(
        &context.env,
        &packages[0].dir,
        platform,
        toolchain.as_ref(),
    ))?;
    let mut archs = Vec::new();
    for (package, request) in packages.iter().zip(requests) {
        let toolchain = toolchain
            .as_ref()
            .filter(|_| request.as_ref().is_ok_and(|r| r.platform == platform));
        let (finding, buildable) = examine_list(package, request, toolchain, packages.len() > 1);
        findings.add([finding])?;
        archs.extend(buildable);
    }
    if let Some(toolchain) = &toolchain {
        let probe = probe::run(toolchain, platform, &archs, &context.env);
        findings.add([if args.json || out.is_verbose() {
            probe
        } else {
            probe.abridged()
        }])?;
    }
    Ok(platform)
}

fn examine_list(
    package: &Package,
    request: Result<Request, SelectionError>,
    toolchain: Option<&Toolchain>,
    is_one_of_several: bool,
) -> (Finding, Vec<Arch>) {
    const NAME: &str = "archs";
    let narrowed = request.and_then(|request| {
        let archs = toolchain
            .map(|toolchain| toolchain.narrow(&request))
            .transpose()?;
        Ok((request, archs))
    });
    let (mut finding, buildable) = match narrowed {
        Ok((request, archs)) => {
            let shown = archs.clone().unwrap_or_else(|| request.archs());
            let finding =
                Finding::ok(NAME, arch_names(&shown)).because(format!("from {}", request.origin));
            (finding, archs.unwrap_or_default())
        }
        // Outside a crate that uses hip-build, a missing list is no fault: each crate can have its
        // own.
        Err(SelectionError::NoArchs(error)) if package.hip_script.is_none() => {
            (Finding::warning(NAME, &error), Vec::new())
        }
        Err(error) => (Finding::error(NAME, &error.into()), Vec::new()),
    };
    if is_one_of_several {
        finding.detail = format!("{}: {}", package.name, finding.detail);
    }
    (finding, buildable)
}
