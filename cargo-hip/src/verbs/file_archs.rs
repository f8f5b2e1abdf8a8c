//! `--arch` for the verbs that look into a file, and so need neither a package nor a toolchain.

use std::collections::BTreeSet;

use hip_toolchain::arch::{Item, List, Origin, Platform, Wanted};
use hip_toolchain::discovery::gpus;
use hip_toolchain::manifest::Tables;
use hip_toolchain::support::env::Env;
use hip_toolchain::{Error, ErrorKind, Result, selection};

use crate::binary::archs::compatibility::{entries_for, entry_platform};
use crate::binary::container::{Binary, Entry, Form};
use crate::cargo::{Selection, current_dir};

/// The resolved value of `--arch`.
#[derive(Debug, Default)]
pub struct FileArchs {
    /// The archs, or none if the option was not given.
    pub wanted: Vec<Wanted>,
    /// The source that reported this machine's GPUs, if the list has `native`.
    pub detected_by: Option<String>,
}

impl FileArchs {
    /// Resolves the option's values. If they name both vendors' archs, only those of the file's
    /// vendor count.
    pub fn resolve(values: &[String], binary: &Binary<'_>) -> Result<Self> {
        if values.is_empty() {
            return Ok(Self::default());
        }
        let (env, here) = (Env::from_process(), current_dir()?);
        let manifest = Selection::default().find_manifest()?;
        let tables = match manifest.as_ref().and_then(|path| path.parent()) {
            Some(package_dir) => Tables::read(&env, package_dir)?,
            None => Tables::default(),
        };
        let mut items = tables.expand(&List::joined(Origin::ArchOption, values))?;
        let platform = platform_of(binary);
        let mut detected_by = None;
        // Here `native` asks about this machine's GPUs, so `fallback-archs` must not replace it.
        if items.contains(&Item::Native) {
            let mut found = gpus::detect(&env, &here, Some(platform))?;
            if found.gpus.is_empty() && platform == Platform::Nvidia {
                found = gpus::detect(&env, &here, None)?;
            }
            detected_by = Some(
                found
                    .source
                    .clone()
                    .ok_or_else(|| no_gpu(&found, platform))?,
            );
            items.retain(|item| *item != Item::Native);
            items.extend(found.gpus.into_iter().map(Item::Arch));
        }
        let words: Vec<_> = items.iter().map(Item::word).collect();
        let list = List::joined(Origin::ArchOption, &words);
        let resolve =
            |platform| selection::resolve(&env, &here, &list, &Tables::default(), platform);
        let wanted = resolve(Some(platform)).or_else(|_| resolve(None))?.wanted;
        Ok(Self {
            wanted,
            detected_by,
        })
    }

    /// Returns the entries that the list names or that its GPUs would load. Without a list, returns
    /// all of them.
    pub fn select<'e, 'a>(&self, entries: &'e [Entry<'a>]) -> Vec<&'e Entry<'a>> {
        if self.wanted.is_empty() {
            return entries.iter().collect();
        }
        let archs: Vec<_> = entries.iter().map(|entry| entry.arch.as_str()).collect();
        let selected = self
            .wanted
            .iter()
            .flat_map(|w| entries_for(&w.arch, &archs));
        let selected: BTreeSet<_> = selected.collect();
        selected.into_iter().map(|index| &entries[index]).collect()
    }

    /// Returns the error for a file in which [`Self::select`] has found nothing.
    pub fn nothing_selected(&self, binary: &Binary<'_>) -> Error {
        let archs: Vec<_> = self.wanted.iter().map(|w| w.arch.to_string()).collect();
        let message = match binary.kpack.first() {
            Some(kpack) => kpack.to_string(),
            None if archs.is_empty() => "the file holds no GPU code".to_owned(),
            None => format!("the file holds no code for {}", archs.join(", ")),
        };
        Error::new(ErrorKind::Arch, message).help("`cargo hip inspect` shows what it holds")
    }
}

fn platform_of(binary: &Binary<'_>) -> Platform {
    match binary.bundles.first().map(|bundle| &bundle.form) {
        Some(Form::Fatbin { .. }) => Platform::Nvidia,
        Some(Form::Bare(arch)) => entry_platform(arch),
        _ => Platform::Amd,
    }
}

fn no_gpu(found: &gpus::Detection, platform: Platform) -> Error {
    let (vendor, failure) = (platform.vendor(), found.describe_failure());
    let message = format!("{vendor} code will not run here: {failure}");
    let sample = platform.sample_list();
    Error::new(ErrorKind::Arch, message).help(format!("name the archs, as in `--arch {sample}`"))
}
