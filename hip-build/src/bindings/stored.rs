//! Signatures for a run that builds nothing and has no compiler to ask, as on docs.rs.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::format::json::{self, Json};
use hip_toolchain::format::pack;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, Result, json_struct, report};

use super::compare;
use super::model::{File, Kind};
use crate::config::out_dirs;
use crate::prebuilt::format::Pack;

const FORMAT: u32 = 1;

/// What `cargo hip bindings` copies into the package.
struct Stored {
    format: u32,
    files: Vec<File>,
}

json_struct!(Stored { format, files });

/// Leaves a build's signatures in `OUT_DIR`, without what depends on the arch list or the checkout.
pub fn write(out_dir: &Utf8Path, library: &str, files: &[File]) -> Result<()> {
    let mut files = files.to_vec();
    for entry in files.iter_mut().flat_map(|it| &mut it.entries) {
        entry.archs.clear();
        if entry.kind == Kind::Instance {
            entry.symbol.clone_from(&entry.name.local);
        }
    }
    let text = Stored {
        format: FORMAT,
        files,
    }
    .to_json()
    .pretty(2)
        + "\n";
    files::write(&report::signatures_path(out_dir, library), text.as_bytes())
}

/// Looks in the package, in its packs, and in what its other builds have left in the target folder.
pub fn find(library: &str, out_dir: &Utf8Path, env: &Env) -> Result<Option<Vec<File>>> {
    let package = Utf8Path::new(env.cargo("CARGO_MANIFEST_DIR")?);
    let in_package = package.join(report::stored_signatures(library));
    env.watch(&in_package);
    if in_package.exists() {
        return read(&in_package).map(Some);
    }
    let packs = package.join(pack::FOLDER);
    for name in files::names_in(&packs) {
        let is_for_library = pack::library_of(&name) == Some(library);
        let bytes = is_for_library.then(|| files::read(packs.join(name)));
        let parts = bytes.and_then(|it| Pack::read(&it.ok()?).ok()?.index.signatures);
        if let Some(parts) = parts {
            return compare::unite_all(&parts).map(Some);
        }
    }
    let twins = out_dirs::with_twins(out_dir, env.cargo("CARGO_PKG_NAME")?);
    let paths = twins.iter().map(|it| report::signatures_path(it, library));
    let age = |path: &Utf8PathBuf| path.metadata().and_then(|it| it.modified()).ok();
    let newest = paths.max_by_key(age).inspect(|it| env.watch(it));
    Ok(newest.and_then(|path| read(&path).ok()))
}

fn read(path: &Utf8Path) -> Result<Vec<File>> {
    let stored: Option<Stored> = json::from_slice(&files::read(path)?);
    let is_fine = |it: &Stored| it.format == FORMAT && it.files.iter().all(File::is_well_formed);
    let message = || format!("`{path}` is damaged, or of a later format");
    (stored.filter(is_fine).map(|it| it.files)).ok_or_else(|| {
        Error::new(ErrorKind::Format, message()).help("`cargo hip bindings` writes it anew")
    })
}
