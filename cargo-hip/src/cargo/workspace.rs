//! The workspace, and the packages that a command selects in it.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{DependencyKind, Metadata, MetadataCommand};
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, IoContext, Result, spelling};

use super::features::Features;
use crate::toml_file::TomlFile;
use toml_edit::Item;

const MANIFEST: &str = "Cargo.toml";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Package selection", about = None, long_about = None)]
pub struct Selection {
    /// A package, in place of the current one
    #[arg(short, long, value_name = "NAME", global = true)]
    pub package: Vec<String>,
    /// The whole workspace
    #[arg(long, conflicts_with = "package", global = true)]
    pub workspace: bool,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH", global = true)]
    pub manifest_path: Option<Utf8PathBuf>,
    /// The Rust target triple
    #[arg(long, value_name = "TRIPLE", global = true)]
    pub target: Option<String>,
    #[command(flatten)]
    pub features: Features,
}

/// What `cargo metadata` says about the workspace's own members.
#[derive(Debug)]
pub struct Workspace {
    pub root: Utf8PathBuf,
    /// Where build scripts' output goes: the target folder, unless `build.build-dir` is set.
    pub build_dir: Utf8PathBuf,
    pub members: Vec<Package>,
}

#[derive(Clone, Debug)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub dir: Utf8PathBuf,
    /// The package's build script, if hip-build is a build dependency.
    pub hip_script: Option<Utf8PathBuf>,
    /// The manifest's `[features]`.
    pub features: BTreeMap<String, Vec<String>>,
    /// The files of the manifest's `readme` and `license-file`.
    pub documents: Vec<Utf8PathBuf>,
    is_default: bool,
}

impl Selection {
    /// Returns the manifest that Cargo would start from, if there is one.
    pub fn find_manifest(&self) -> Result<Option<Utf8PathBuf>> {
        if let Some(path) = &self.manifest_path {
            let absolute = files::utf8(std::path::absolute(path).cannot("find", path)?)?;
            if !absolute.is_file() || !absolute.ends_with(MANIFEST) {
                let message = format!("`--manifest-path {path}` is not a {MANIFEST} that exists");
                return Err(Error::new(ErrorKind::Config, message));
            }
            let folder = folder_of(&absolute)
                .canonicalize_utf8()
                .cannot("find", path)?;
            return Ok(Some(folder.join(MANIFEST)));
        }
        let here = current_dir()?;
        let mut candidates = here.ancestors().map(|folder| folder.join(MANIFEST));
        Ok(candidates.find(|path| path.is_file()))
    }

    /// Like [`Self::find_manifest`], but fails if there is no manifest.
    pub fn manifest(&self) -> Result<Utf8PathBuf> {
        self.find_manifest()?.ok_or_else(|| {
            let message = format!("there is no {MANIFEST} in this folder or any above it");
            Error::new(ErrorKind::Config, message)
                .help("go to a package, pass `--manifest-path`, or start one with `cargo hip new`")
        })
    }

    /// Returns the folder of the first selected package, or else of the manifest, or else the
    /// current one.
    pub fn folder(&self) -> Result<Utf8PathBuf> {
        match self.find_manifest()? {
            _ if !self.package.is_empty() => Ok(self.hip_packages()?.remove(0).dir),
            Some(manifest) => Ok(folder_of(&manifest).to_owned()),
            None => current_dir(),
        }
    }

    /// Returns the selected packages. If several are selected implicitly, only those that use
    /// hip-build count.
    ///
    /// The result is never empty: without such a package, it holds a [`Package::nameless`].
    pub fn hip_packages(&self) -> Result<Vec<Package>> {
        if self.package.is_empty() && !self.workspace {
            let Some(manifest) = self.find_manifest()? else {
                return Ok(vec![Package::nameless(current_dir()?)]);
            };
            if let Some(package) = Package::selected_by(&manifest) {
                return Ok(vec![package]);
            }
        }
        let workspace = Workspace::load(self)?;
        let mut packages = workspace.selected(self)?;
        if packages.len() > 1 && self.package.is_empty() {
            packages.retain(|package| package.hip_script.is_some());
        }
        if packages.is_empty() {
            packages.push(Package::nameless(workspace.root));
        }
        Ok(packages)
    }

    /// Returns the flags that make Cargo select the same packages.
    pub fn cargo_flags(&self) -> Vec<String> {
        let packages = self.package.iter().map(|name| format!("--package={name}"));
        packages
            .chain(self.workspace.then(|| "--workspace".to_owned()))
            .chain(
                self.manifest_path
                    .iter()
                    .map(|path| format!("--manifest-path={path}")),
            )
            .chain(
                self.target
                    .iter()
                    .map(|triple| format!("--target={triple}")),
            )
            .chain(self.features.cargo_flags())
            .collect()
    }
}

impl Workspace {
    /// Runs `cargo metadata --no-deps`, which needs neither the network nor a lock file.
    pub fn load(selection: &Selection) -> Result<Self> {
        let CargoMetadata {
            metadata,
            build_directory,
        } = ask_cargo(&selection.manifest()?)?;
        let defaults = &metadata.workspace_default_members;
        let members = metadata.packages.iter().map(|package| Package {
            is_default: defaults.contains(&package.id),
            ..Package::from_metadata(package)
        });
        Ok(Self {
            members: members.collect(),
            root: metadata.workspace_root,
            build_dir: build_directory.unwrap_or(metadata.target_directory),
        })
    }

    /// Returns the members that Cargo would build.
    pub fn selected(&self, selection: &Selection) -> Result<Vec<Package>> {
        if !selection.package.is_empty() {
            return selection
                .package
                .iter()
                .map(|spec| self.member(spec).cloned())
                .collect();
        }
        let members = self.members.iter();
        Ok(members
            .filter(|member| selection.workspace || member.is_default)
            .cloned()
            .collect())
    }

    fn member(&self, spec: &str) -> Result<&Package> {
        let name = package_name(spec);
        self.members
            .iter()
            .find(|member| member.name == name)
            .ok_or_else(|| {
                let message = format!("the workspace at `{}` has no package `{name}`", self.root);
                let names: Vec<&str> = self.members.iter().map(|m| m.name.as_str()).collect();
                Error::new(ErrorKind::Config, message).help(match spelling::closest(name, &names) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("its packages are {}", names.join(", ")),
                })
            })
    }
}

impl Package {
    pub fn from_metadata(package: &cargo_metadata::Package) -> Self {
        let mut dependencies = package.dependencies.iter();
        let uses_hip =
            dependencies.any(|d| d.name == "hip-build" && d.kind == DependencyKind::Build);
        let script = package
            .targets
            .iter()
            .find(|target| target.is_custom_build());
        Self {
            name: package.name.clone(),
            version: package.version.to_string(),
            dir: folder_of(&package.manifest_path).to_owned(),
            hip_script: script
                .filter(|_| uses_hip)
                .map(|target| target.src_path.clone()),
            features: package.features.clone(),
            documents: (package.readme().into_iter().chain(package.license_file())).collect(),
            is_default: false,
        }
    }

    pub fn manifest(&self) -> Utf8PathBuf {
        self.dir.join(MANIFEST)
    }

    /// Returns the manifest's own package, if Cargo would select only that one. This saves starting
    /// Cargo.
    fn selected_by(manifest: &Utf8Path) -> Option<Self> {
        let file = TomlFile::open(manifest).ok()?;
        let text = |key| file.get(&["package", key])?.as_str();
        let dir = folder_of(manifest).to_owned();
        let script = dir.join(text("build").unwrap_or("build.rs"));
        let package = Self {
            name: text("name")?.to_owned(),
            hip_script: uses_hip_build(&file).then_some(script),
            ..Self::nameless(dir)
        };
        file.get(&["workspace", "default-members"])
            .is_none()
            .then_some(package)
    }

    /// Makes a placeholder for a folder without a package, such as the root of a virtual workspace.
    pub fn nameless(dir: Utf8PathBuf) -> Self {
        Self {
            name: String::new(),
            version: String::new(),
            dir,
            hip_script: None,
            features: BTreeMap::new(),
            documents: Vec::new(),
            is_default: true,
        }
    }
}

/// The table's name, and the spelling that editions before 2024 also accept.
pub const BUILD_DEPENDENCIES: [&str; 2] = ["build-dependencies", "build_dependencies"];

/// Returns whether a manifest has hip-build as a build dependency, under any name and for any target.
pub fn uses_hip_build(manifest: &TomlFile) -> bool {
    let targets = manifest.get(&["target"]).and_then(Item::as_table_like);
    let mut tables = Vec::new();
    for name in BUILD_DEPENDENCIES {
        tables.extend(manifest.get(&[name]));
        let targets = targets.into_iter().flat_map(|table| table.iter());
        tables.extend(targets.filter_map(|(_, target)| target.get(name)));
    }
    let mut entries = (tables.into_iter().filter_map(Item::as_table_like)).flat_map(|it| it.iter());
    entries.any(|(key, entry)| {
        let renamed = entry.get("package").and_then(Item::as_str);
        renamed.unwrap_or(key) == "hip-build"
    })
}

#[derive(serde::Deserialize)]
struct CargoMetadata {
    #[serde(flatten)]
    metadata: Metadata,
    build_directory: Option<Utf8PathBuf>,
}

fn ask_cargo(manifest: &Utf8Path) -> Result<CargoMetadata> {
    let mut command = MetadataCommand::new()
        .manifest_path(manifest)
        .no_deps()
        .cargo_command();
    let output = command.output().cannot("run", command.get_program())?;
    if !output.status.success() {
        let complaint =
            anstream::adapter::strip_str(&String::from_utf8_lossy(&output.stderr)).to_string();
        return Err(Error::new(
            ErrorKind::Config,
            complaint.trim_start_matches("error: "),
        ));
    }
    let answer = serde_json::from_slice(&output.stdout).map_err(std::io::Error::from);
    answer.cannot("understand Cargo's metadata for", manifest)
}

/// Returns the name in `NAME@VERSION`, or in a lock file's `NAME VERSION`.
pub fn package_name(spec: &str) -> &str {
    spec.split(['@', ' ']).next().unwrap_or(spec)
}

pub fn current_dir() -> Result<Utf8PathBuf> {
    files::utf8(std::env::current_dir().cannot("find", ".")?)
}

fn folder_of(manifest: &Utf8Path) -> &Utf8Path {
    manifest.parent().unwrap_or(manifest)
}
