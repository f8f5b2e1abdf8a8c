//! Where a new crate gets hip-build and hip-launch from.

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::for_cargo_hip::SOURCE_DIR;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};
use toml_edit::{InlineTable, Value};

use crate::toml_file::TomlFile;

type SourceFiles = &'static [(&'static str, &'static [u8])];

/// The crates that `--vendor` copies, each with its files.
const CRATES: [(&str, SourceFiles); 3] = [
    ("hip-launch", hip_launch::source_files::SOURCE_FILES),
    ("hip-build", hip_build::for_cargo_hip::SOURCE_FILES),
    ("hip-toolchain", hip_toolchain::SOURCE_FILES),
];

/// The folder for the copied crates. It is not `vendor`, because `cargo vendor` empties that.
pub const VENDOR_FOLDER: &str = "third-party";

#[derive(Debug, clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Source of hip-build (default: where cargo-hip came from)", about = None, long_about = None)]
pub struct Choice {
    /// A checkout on this machine
    #[arg(long, value_name = "DIR")]
    hip_build_path: Option<Utf8PathBuf>,
    /// A git repository
    #[arg(long, value_name = "URL")]
    hip_build_git: Option<String>,
    /// A copy inside the new crate
    #[arg(long)]
    vendor: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    CratesIo,
    Git { url: String, commit: Option<String> },
    Path(Utf8PathBuf),
    Copy,
}

impl Choice {
    pub fn source(&self) -> Result<Source> {
        if let Some(folder) = &self.hip_build_path {
            return crate_in(folder).map(Source::Path);
        }
        if let Some(url) = self.hip_build_git.clone() {
            return Ok(Source::Git { url, commit: None });
        }
        if self.vendor {
            return Ok(Source::Copy);
        }
        Ok(installed_from().or_else(checkout).unwrap_or(Source::Copy))
    }
}

impl Source {
    /// Returns the manifest's value for hip-build or hip-launch. `cargo publish` needs the version.
    pub fn entry(&self, package: &str, features: &[&str]) -> Value {
        let mut table = InlineTable::from_iter([("version", env!("CARGO_PKG_VERSION"))]);
        let mut add = |key: &str, value: &str| table.insert(key, value.into());
        match self {
            Self::CratesIo if features.is_empty() => return env!("CARGO_PKG_VERSION").into(),
            Self::CratesIo => {}
            Self::Git { url, commit } => {
                add("git", url);
                commit.iter().for_each(|commit| _ = add("rev", commit));
            }
            Self::Path(folder) if package == "hip-build" => _ = add("path", folder.as_str()),
            Self::Path(folder) => _ = add("path", folder.with_file_name(package).as_str()),
            Self::Copy => _ = add("path", &format!("{VENDOR_FOLDER}/{package}")),
        }
        if !features.is_empty() {
            table.insert("features", features.iter().copied().collect());
        }
        table.into()
    }

    /// Returns the files to copy into the new crate, which only `Copy` has.
    pub fn files(&self) -> Result<Vec<(Utf8PathBuf, Vec<u8>)>> {
        if *self != Self::Copy {
            return Ok(Vec::new());
        }
        let mut files = Vec::new();
        for (package, sources) in CRATES {
            for &(name, bytes) in sources {
                let bytes = match name {
                    "Cargo.toml" => {
                        standalone_manifest(&String::from_utf8_lossy(bytes))?.into_bytes()
                    }
                    _ => bytes.to_vec(),
                };
                files.push(([VENDOR_FOLDER, package, name].iter().collect(), bytes));
            }
        }
        Ok(files)
    }
}

/// Returns hip-build's folder, given either that folder or the root of a checkout.
fn crate_in(folder: &Utf8Path) -> Result<Utf8PathBuf> {
    let is_hip_build = |folder: &Utf8PathBuf| {
        let manifest = TomlFile::open(&folder.join("Cargo.toml"));
        manifest.is_ok_and(|file| {
            file.get(&["package", "name"]).and_then(|n| n.as_str()) == Some("hip-build")
        })
    };
    let found = [folder.to_owned(), folder.join("hip-build")]
        .into_iter()
        .find(is_hip_build);
    let found = found.ok_or_else(|| {
        Error::new(
            ErrorKind::Config,
            format!("there is no hip-build crate in `{folder}`"),
        )
        .help("name a checkout, or pass `--vendor` for a copy of the one built into cargo-hip")
    })?;
    found.canonicalize_utf8().cannot("find", folder)
}

/// Returns the checkout that this program was built in, unless that is gone or is one of Cargo's
/// temporary copies.
fn checkout() -> Option<Source> {
    let folder = crate_in(SOURCE_DIR.into()).ok()?;
    let is_unpacked = folder.join("Cargo.toml.orig").exists();
    let is_cargos = folder
        .ancestors()
        .take(2)
        .any(|f| f.join(".cargo-ok").exists());
    (!is_unpacked && !is_cargos).then_some(Source::Path(folder))
}

/// Returns the registry or git source that `cargo install` recorded for this program in
/// `.crates.toml`.
fn installed_from() -> Option<Source> {
    let program = files::utf8(std::env::current_exe().ok()?).ok()?;
    let record = TomlFile::open(&program.ancestors().nth(2)?.join(".crates.toml")).ok()?;
    let mut packages = record.get(&["v1"])?.as_table_like()?.iter();
    packages.find_map(|(package, _)| remote_source(package))
}

/// Parses a key of `.crates.toml`: `cargo-hip VERSION (SOURCE)`.
fn remote_source(package: &str) -> Option<Source> {
    let prefix = concat!("cargo-hip ", env!("CARGO_PKG_VERSION"), " (");
    let source = package.strip_prefix(prefix)?.strip_suffix(')')?;
    if source == "registry+https://github.com/rust-lang/crates.io-index" {
        return Some(Source::CratesIo);
    }
    let (url, commit) = source.strip_prefix("git+")?.rsplit_once('#')?;
    let url = url.split('?').next()?.to_owned();
    // A token in the address must not end up in a manifest.
    let has_secret = url.starts_with("http") && url.split('/').nth(2)?.contains('@');
    (!has_secret).then(|| Source::Git {
        url,
        commit: Some(commit.to_owned()),
    })
}

/// Returns a copied crate's manifest without what it inherits from its workspace or needs only for
/// its tests.
fn standalone_manifest(text: &str) -> Result<String> {
    let mut manifest = TomlFile::parse("Cargo.toml".into(), text.to_owned())?;
    for keys in [
        &["lints"][..],
        &["dev-dependencies"],
        &["test"],
        &["package", "readme"],
    ] {
        manifest.remove(keys)?;
    }
    for (key, value) in [
        ("version", env!("CARGO_PKG_VERSION")),
        ("edition", "2024"),
        ("rust-version", env!("CARGO_PKG_RUST_VERSION")),
        ("license", env!("CARGO_PKG_LICENSE")),
    ] {
        manifest.remove(&["package", key])?;
        manifest.value_mut(&["package", key], value.into())?;
    }
    // `cargo package` removes the path, and the copy must not depend on a published crate.
    if manifest.get(&["dependencies", "hip-toolchain"]).is_some() {
        manifest.value_mut(
            &["dependencies", "hip-toolchain", "path"],
            "../hip-toolchain".into(),
        )?;
    }
    Ok(manifest.text())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_of_hip_launch_has_all_its_files() {
        let root = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("hip-launch");
        let mut pending = vec!["src".to_owned()];
        while let Some(path) = pending.pop() {
            let is_listed = hip_launch::source_files::SOURCE_FILES
                .iter()
                .any(|it| it.0 == path);
            assert!(is_listed || root.join(&path).is_dir(), "{path}");
            pending.extend(
                files::names_in(&root.join(&path))
                    .iter()
                    .map(|it| format!("{path}/{it}")),
            );
        }
    }

    #[test]
    fn the_install_record_gives_the_remote_source() {
        let entry = |source: &str| {
            let package = format!("cargo-hip {} ({source})", env!("CARGO_PKG_VERSION"));
            remote_source(&package).map(|source| source.entry("hip-build", &[]).to_string())
        };
        let pinned = concat!(
            "{ version = \"",
            env!("CARGO_PKG_VERSION"),
            r#"", git = "https://example.com/hip", rev = "abc" }"#
        );
        assert_eq!(
            entry("git+https://example.com/hip?branch=x#abc").unwrap(),
            pinned
        );
        assert_eq!(entry("git+https://me:token@example.com/hip#abc"), None);
        assert_eq!(entry("path+file:///src/cargo-hip"), None);
        assert!(
            entry("registry+https://github.com/rust-lang/crates.io-index")
                .is_some_and(|e| e.starts_with('"'))
        );
    }
}
