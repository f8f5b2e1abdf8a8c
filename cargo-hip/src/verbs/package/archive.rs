//! Reproducible `.tar.gz` files and their checksums.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};
use flate2::Compression;
use flate2::write::GzEncoder;
use hip_toolchain::support::{files, os};
use hip_toolchain::{Error, ErrorKind, IoContext, Result};
use serde::Serialize;
use tempfile::TempDir;

use super::checksum::sha256;
use super::manifest::{Content, Manifest, Shipped};
use crate::binary::input::Input;
use crate::output::to_json;

const CHECKSUMS: &str = "SHA256SUMS";

/// One finished archive.
#[derive(Debug, Serialize)]
pub struct Archive {
    pub file: Utf8PathBuf,
    /// A copy of the manifest that is inside it.
    pub manifest: Utf8PathBuf,
    pub archs: Vec<String>,
    pub size: u64,
    pub sha256: String,
}

/// Keeps archives in a temporary folder until all are verified, so that a failure leaves no partial
/// release.
#[derive(Debug)]
pub struct Staging {
    out_dir: Utf8PathBuf,
    staging: TempDir,
    mtime: u64,
    archives: Vec<Archive>,
    sums: BTreeMap<String, String>,
}

/// Returns the modification time for all files: `SOURCE_DATE_EPOCH`, or else the start of 1980,
/// since some tools warn of earlier times.
pub fn source_date() -> Result<u64> {
    const START_OF_1980: u64 = 315_532_800;
    match std::env::var("SOURCE_DATE_EPOCH") {
        Ok(text) if !text.trim().is_empty() => text.trim().parse().map_err(|_| {
            let message = format!("`SOURCE_DATE_EPOCH` is set to `{text}`");
            Error::new(ErrorKind::Config, message).help("set it to the seconds since 1970")
        }),
        _ => Ok(START_OF_1980),
    }
}

impl Staging {
    pub fn new(out_dir: Utf8PathBuf, mtime: u64) -> Result<Self> {
        files::create_dir(&out_dir)?;
        Ok(Self {
            staging: tempfile::tempdir_in(&out_dir).cannot("write in", &out_dir)?,
            out_dir,
            mtime,
            archives: Vec::new(),
            sums: BTreeMap::new(),
        })
    }

    /// Writes `NAME.tar.gz`, which unpacks into the folder `NAME`, and `NAME.json`.
    pub fn add(&mut self, name: &str, manifest: &Manifest, shipped: &[Shipped]) -> Result<()> {
        let json = to_json(manifest)? + "\n";
        let open = |file: &Shipped| Input::open(&file.source);
        let inputs: Vec<_> = shipped.iter().map(open).collect::<Result<_>>()?;
        let mut members = BTreeMap::from([("manifest.json", (json.as_bytes(), false))]);
        for (file, input) in shipped.iter().zip(&inputs) {
            let is_executable = match file.content {
                Content::Document => os::is_executable(&file.source),
                _ => file.path.starts_with("bin/") || file.path.ends_with(".so"),
            };
            let member = (input.bytes(), is_executable);
            if members
                .insert(&file.path, member)
                .is_some_and(|other| other != member)
            {
                let message = format!(
                    "two different files would be `{}` in the archive",
                    file.path
                );
                return Err(Error::new(ErrorKind::Config, message).help(format!(
                    "rename `{}`, or name its folder in its place",
                    file.source
                )));
            }
        }

        let mtime = self.mtime;
        let (archive_name, json_name) = (format!("{name}.tar.gz"), format!("{name}.json"));
        let size = self.stage(&archive_name, |out| write_tar(out, name, &members, mtime))?;
        self.stage(&json_name, |out| out.write_all(json.as_bytes()))?;
        self.archives.push(Archive {
            file: self.out_dir.join(&archive_name),
            manifest: self.out_dir.join(json_name),
            archs: manifest.archs.clone(),
            size,
            sha256: self.sums[&archive_name].clone(),
        });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.archives.is_empty()
    }

    /// Moves everything into place, and returns the archives and the path of the checksum file.
    pub fn publish(mut self) -> Result<(Vec<Archive>, Utf8PathBuf)> {
        for name in self.sums.keys() {
            let path = self.out_dir.join(name);
            fs::rename(self.staging.path().join(name), &path).cannot("write", &path)?;
        }
        // Keep the checksums of earlier runs, since other platforms and targets can share the
        // folder.
        let path = self.out_dir.join(CHECKSUMS);
        let earlier = fs::read_to_string(&path).unwrap_or_default();
        for (sum, name) in earlier.lines().filter_map(|line| line.split_once("  ")) {
            if self.out_dir.join(name).is_file() {
                self.sums.entry(name.to_owned()).or_insert(sum.to_owned());
            }
        }
        let lines: String = self
            .sums
            .iter()
            .map(|(name, sum)| format!("{sum}  {name}\n"))
            .collect();
        files::write(&path, lines.as_bytes())?;
        Ok((self.archives, path))
    }

    /// Writes one file, records its checksum, and returns its size.
    fn stage(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<u64> {
        if self.sums.contains_key(name) {
            let error = Error::new(ErrorKind::Config, format!("two archives would be `{name}`"));
            return Err(error.help("rename one of the arch sets"));
        }
        let path = files::utf8(self.staging.path().join(name))?;
        files::write_with(&path, |out| {
            fill(out).cannot("write", self.out_dir.join(name))
        })?;
        let written = Input::open(&path)?;
        self.sums.insert(name.to_owned(), sha256(written.bytes()));
        Ok(written.bytes().len() as u64)
    }
}

fn write_tar(
    out: &mut dyn Write,
    folder: &str,
    members: &BTreeMap<&str, (&[u8], bool)>,
    mtime: u64,
) -> io::Result<()> {
    let mut tar = tar::Builder::new(GzEncoder::new(out, Compression::default()));
    for (path, &(bytes, is_executable)) in members {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(if is_executable { 0o755 } else { 0o644 });
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(mtime);
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, Utf8Path::new(folder).join(path), bytes)?;
    }
    tar.into_inner()?.finish().map(drop)
}
