//! `cargo hip cache`: show, prune and clear the cache that projects share.

use std::process::ExitCode;
use std::time::Duration;

use camino::Utf8Path;
use hip_toolchain::cache::folder::{Folder, Usage};
use hip_toolchain::cache::shared;
use hip_toolchain::{Error, ErrorKind, Result};
use serde::Serialize;

use crate::cargo::Selection;
use crate::cargo::config::Config;
use crate::output::Output;
use crate::units::{byte_size, count};

const EXAMPLES: &str = "\
Examples:
  export HIP_BUILD_CACHE=~/.cache/hip-build    share results between projects
  cargo hip cache                              show its place, size and limit
  cargo hip cache prune --max-size 1G          delete the least recently used entries
  cargo hip cache clear";

/// Show, prune or clear the cache that HIP_BUILD_CACHE names
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Show its place, size and limit (the default)
    Show,
    /// Delete the least recently used entries until the rest fit
    Prune {
        /// Such as 500M [default: HIP_BUILD_CACHE_SIZE, or 5G]
        #[arg(long, value_name = "SIZE")]
        max_size: Option<String>,
    },
    /// Delete every entry. Files that hip-build did not write stay
    Clear,
}

#[derive(Default, Serialize)]
struct Document<'a> {
    /// Null if no cache is set.
    path: Option<&'a Utf8Path>,
    files: u64,
    bytes: u64,
    limit_bytes: u64,
    removed_files: u64,
    removed_bytes: u64,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let env = Config::load()?.build_script_env(&Selection::default());
    let limit_bytes = shared::size_limit(&env)?;
    let shrink_to = match &args.action {
        None | Some(Action::Show) => None,
        Some(Action::Prune { max_size }) => Some(
            max_size
                .as_deref()
                .map_or(Ok(limit_bytes), shared::parse_size)?,
        ),
        Some(Action::Clear) => Some(0),
    };
    let folder = shared::folder(&env)?;
    let removed = match (&folder, shrink_to) {
        (Some(folder), Some(size)) => shrink(folder, size, out)?,
        (None, Some(_)) => {
            let error = Error::new(
                ErrorKind::Config,
                "there is no shared cache: `HIP_BUILD_CACHE` is not set",
            );
            return Err(error.help("`cargo clean` deletes a project's own results"));
        }
        (_, None) => Usage::default(),
    };
    let usage = folder.as_ref().map(Folder::usage).unwrap_or_default();
    let document = Document {
        path: folder.as_ref().map(Folder::root),
        files: usage.files,
        bytes: usage.bytes,
        limit_bytes,
        removed_files: removed.files,
        removed_bytes: removed.bytes,
    };
    match document.path {
        _ if args.json => out.json(&document)?,
        Some(path) => out.line(format_args!(
            "{path}: {}, of at most {}",
            describe(usage),
            byte_size(limit_bytes)
        ))?,
        None => out.line(
            "no shared cache: set `HIP_BUILD_CACHE` to a folder to reuse results between projects",
        )?,
    }
    Ok(ExitCode::SUCCESS)
}

fn shrink(folder: &Folder, size: u64, out: &Output) -> Result<Usage> {
    if !folder.root().exists() {
        return Ok(Usage::default());
    }
    if !folder.try_lock_exclusive() {
        out.status("Blocking", "waiting for the builds that use the cache");
        while !folder.try_lock_exclusive() {
            std::thread::sleep(Duration::from_millis(100));
        }
    }
    let removed = folder.shrink_to(size);
    out.status("Removed", describe(removed));
    let left = folder.usage();
    if left.bytes > size {
        let message = format!(
            "{} in `{}` could not be deleted",
            describe(left),
            folder.root()
        );
        return Err(Error::new(ErrorKind::Io, message).help("check the permissions of that folder"));
    }
    Ok(removed)
}

fn describe(usage: Usage) -> String {
    format!(
        "{} in {}",
        byte_size(usage.bytes),
        count(usage.files as usize, "file")
    )
}
