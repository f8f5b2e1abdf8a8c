//! `cargo hip new` and `cargo hip init`.

mod dependency;

use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use dependency::Source;
use hip_toolchain::arch::{List, NATIVE, Origin};
use hip_toolchain::manifest::{ARCHS, FALLBACK_ARCHS, Tables};
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};

use crate::cargo::{BUILD_DEPENDENCIES, Cargo, uses_hip_build};
use crate::output::Output;
use crate::toml_file::{TomlFile, new_array, set_words};

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../../templates/", $name))
    };
}

const SAMPLES: [(&str, &str); 4] = [
    ("kernels/arithmetic.h", template!("kernels/arithmetic.h")),
    (
        "kernels/arithmetic.hip",
        template!("kernels/arithmetic.hip"),
    ),
    ("kernels/saxpy.hip", template!("kernels/saxpy.hip")),
    ("src/gpu.rs", template!("gpu.rs.in")),
];

/// Archs that every supported toolchain of their platform can build.
const FALLBACK: [&str; 3] = ["gfx90a", "gfx1030", "sm_75+ptx"];

const NEW_EXAMPLES: &str = "\
Examples:
  cargo hip new saxpy
  cargo hip new --lib --arch mi300x,rdna3 my-kernels";

const INIT_EXAMPLES: &str = "\
Examples:
  cargo hip init
  cargo hip init --bindings
  cargo hip init --vendor crates/solver";

/// Create a crate with a kernel that builds at once, with or without a GPU
#[derive(Debug, clap::Args)]
#[command(after_help = NEW_EXAMPLES)]
pub struct NewArgs {
    /// The folder to create
    path: Utf8PathBuf,
    #[command(flatten)]
    options: Options,
}

/// Add hip-build and an arch list to a crate's manifest, or make a folder into a new crate
#[derive(Debug, clap::Args)]
#[command(after_help = INIT_EXAMPLES)]
pub struct InitArgs {
    /// The folder
    #[arg(default_value = ".")]
    path: Utf8PathBuf,
    /// Also add what launches from Rust need: hip-launch, and hip-build's feature `bindings`
    #[arg(long)]
    bindings: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
struct Options {
    /// Make a program (the default)
    #[arg(long, conflicts_with = "lib")]
    bin: bool,
    /// Make a library
    #[arg(long)]
    lib: bool,
    /// The package's name, if not the folder's
    #[arg(long)]
    name: Option<String>,
    /// The version control system, as for `cargo new`
    #[arg(long)]
    vcs: Option<String>,
    /// The archs to build for [default: native, with a fallback]
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    #[command(flatten)]
    source: dependency::Choice,
}

pub fn new(args: &NewArgs, out: &Output) -> Result<ExitCode> {
    if args.path.exists() {
        return Err(
            Error::new(ErrorKind::Config, format!("`{}` exists already", args.path))
                .help("`cargo hip init` adds kernels to a folder that exists"),
        );
    }
    set_up("new", &args.path, &args.options, true, out)
}

pub fn init(args: &InitArgs, out: &Output) -> Result<ExitCode> {
    set_up("init", &args.path, &args.options, args.bindings, out)
}

fn set_up(
    verb: &str,
    folder: &Utf8Path,
    options: &Options,
    wants_bindings: bool,
    out: &Output,
) -> Result<ExitCode> {
    // As written, `../name` would seem to be inside this workspace.
    let absolute = files::utf8(std::path::absolute(folder).cannot("find", folder)?)?;
    let folder = &files::real_path(&absolute);
    let source = options.source.source()?;
    let archs = chosen_archs(folder, options)?;
    let roots = [
        ("src/main.rs", template!("main.rs.in")),
        ("src/lib.rs", template!("lib.rs.in")),
    ];
    let absent: Vec<_> = roots
        .into_iter()
        .filter(|(name, _)| !exists(&folder.join(name)))
        .collect();
    let is_crate = folder.join("Cargo.toml").exists();
    if !is_crate {
        run_cargo(verb, folder, options, out)?;
    }
    // Only `main.rs` or `lib.rs` that Cargo has just created is replaced. Beside anyone's own code,
    // samples could clash with it, and a new build script would fail for lack of kernels.
    let fresh_root = (absent.into_iter()).find(|(name, _)| folder.join(name).exists());
    let is_free = |name: &str| !exists(&folder.join(name));
    let has_room = ["kernels", "src/gpu.rs", "src/gpu", "build.rs"]
        .into_iter()
        .all(is_free);
    let sample_root = fresh_root.filter(|_| has_room);
    let gets_script = sample_root.is_some() || !is_crate && folder.join("kernels").is_dir();
    let mut additions = edit_manifest(folder, &source, &archs, gets_script || wants_bindings, out)?;
    if sample_root.is_some() {
        additions.extend(SAMPLES.map(|(name, text)| (name.into(), text.into())));
    }
    if gets_script {
        additions.push(("build.rs".into(), template!("build.rs.in").into()));
    }
    for (name, bytes) in additions
        .iter()
        .filter(|(name, _)| !exists(&folder.join(name)))
    {
        files::write(&folder.join(name), bytes)?;
        if !name.starts_with(dependency::VENDOR_FOLDER) {
            out.status("Created", name);
        }
    }
    if let Some((name, text)) = sample_root {
        files::write(&folder.join(name), text.as_bytes())?;
    }
    remind_of_script(folder, wants_bindings, out)?;
    Ok(ExitCode::SUCCESS)
}

/// Checks `--arch` before anything is created, and returns its words.
fn chosen_archs(folder: &Utf8Path, options: &Options) -> Result<Vec<String>> {
    let list = List::joined(Origin::ArchOption, &options.arch);
    if !options.arch.is_empty() {
        let existing = folder
            .ancestors()
            .find(|folder| folder.join("Cargo.toml").is_file());
        Tables::read(&Env::from_process(), existing.unwrap_or(folder))?.expand(&list)?;
    }
    Ok(list.words().map(str::to_owned).collect())
}

/// Runs `cargo new` or `cargo init`, which checks the name, sets up version control and joins the
/// workspace.
fn run_cargo(verb: &str, folder: &Utf8Path, options: &Options, out: &Output) -> Result<()> {
    let mut cargo = Cargo::new(verb, out);
    cargo
        .command
        .args(options.bin.then_some("--bin"))
        .args(options.lib.then_some("--lib"))
        .args(options.name.iter().map(|name| format!("--name={name}")))
        .args(options.vcs.iter().map(|vcs| format!("--vcs={vcs}")))
        .arg(folder);
    cargo.succeed(out)
}

/// Adds what the manifest lacks, and returns any files to copy for the dependency on hip-build.
fn edit_manifest(
    folder: &Utf8Path,
    source: &Source,
    archs: &[String],
    with_bindings: bool,
    out: &Output,
) -> Result<Vec<(Utf8PathBuf, Vec<u8>)>> {
    let mut manifest = TomlFile::open(&folder.join("Cargo.toml"))?;
    if manifest.get(&["package"]).is_none() {
        let message = format!("{} describes a workspace, not a package", manifest.path());
        return Err(Error::new(ErrorKind::Config, message)
            .help("run this in a member's folder, or add a member with `cargo hip new NAME`"));
    }
    let tables = Tables::read(&Env::from_process(), folder)?;
    let mut add_list = |key, words: &[String]| {
        out.status("Adding", format_args!("{key} = {words:?}"));
        let value = manifest.value_mut(&["package", "metadata", "hip", key], new_array(words));
        value.map(|value| set_words(value, words))
    };
    if !archs.is_empty() && tables.package.archs.is_some() {
        out.warn("the manifest has an arch list already: `cargo hip arch set` changes it");
    } else if !archs.is_empty() {
        add_list(ARCHS, archs)?;
    } else if tables.archs().is_none() {
        add_list(ARCHS, &[NATIVE.to_owned()])?;
    }
    let wants_native =
        archs.iter().any(|word| word == NATIVE) || (archs.is_empty() && tables.archs().is_none());
    if wants_native && tables.fallback_archs().is_none() {
        add_list(FALLBACK_ARCHS, &FALLBACK.map(str::to_owned))?;
    }
    let mut missing = Vec::new();
    if !uses_hip_build(&manifest) {
        // Cargo reads only one of the two spellings.
        let mut spellings = BUILD_DEPENDENCIES.into_iter();
        let table = spellings.find(|name| manifest.get(&[name]).is_some());
        let features: &[&str] = if with_bindings { &["bindings"] } else { &[] };
        missing.push((
            table.unwrap_or(BUILD_DEPENDENCIES[0]),
            "hip-build",
            features,
        ));
    } else if with_bindings && !manifest.text().contains("bindings") {
        out.warn(r#"hip-build's entry was left as it is. Add `features = ["bindings"]` to it"#);
    }
    if with_bindings && manifest.get(&["dependencies", "hip-launch"]).is_none() {
        missing.push(("dependencies", "hip-launch", &[]));
    }
    for &(table, name, features) in &missing {
        let entry = source.entry(name, features);
        out.status("Adding", format_args!("{name} = {entry}"));
        manifest.value_mut(&[table, name], entry)?;
    }
    let needed = if missing.is_empty() {
        Vec::new()
    } else {
        source.files()?
    };
    manifest.save()?;
    Ok(needed)
}

/// Warns if no build script calls hip-build. An existing one is never edited.
fn remind_of_script(folder: &Utf8Path, wants_bindings: bool, out: &Output) -> Result<()> {
    let manifest = TomlFile::open(&folder.join("Cargo.toml"))?;
    let named = manifest.get(&["package", "build"]);
    let script = named.and_then(|item| item.as_str()).unwrap_or("build.rs");
    let text = std::fs::read_to_string(folder.join(script)).unwrap_or_default();
    if named.and_then(|item| item.as_bool()) == Some(false) {
        out.warn("no kernel is built until `build = false` is removed from Cargo.toml");
    } else if !text.contains("hip_build") {
        let bindings = if wants_bindings {
            ".bindings(true)"
        } else {
            ""
        };
        let call =
            format!(r#"hip_build::Build::new().dir("kernels"){bindings}.compile("kernels");"#);
        let advice = match exists(&folder.join(script)) {
            true => "was left as it is. Add this to its `main`",
            false => "does not exist yet. Once there are kernels, give it a `main` with this",
        };
        out.warn(format_args!("{script} {advice}:\n    {call}"));
    }
    Ok(())
}

/// Returns whether anything is at `path`, including a dangling symbolic link.
fn exists(path: &Utf8Path) -> bool {
    path.symlink_metadata().is_ok()
}
