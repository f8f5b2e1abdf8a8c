//! The stores in which a build looks for results.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::cache::shared;
use hip_toolchain::cache::store::Store;
use hip_toolchain::support::files;
use hip_toolchain::{Result, report};

use crate::config::Config;
use crate::engine::cache::Cache;

pub fn open_cache(config: &Config) -> Result<Cache> {
    let own_folder = config.work_dir();
    let own = Store::inside(&own_folder);
    if !config.cache {
        return Ok(Cache::disabled(own));
    }
    let shared = match shared::store(&config.env)? {
        Some(store) => Some((store, shared::size_limit(&config.env)?)),
        None => None,
    };
    // The script's other libraries have precompiled headers, and device libraries have bitcode.
    let mut out_dirs = with_twins(&config.out_dir, &config.library.package);
    for export in &config.imports {
        out_dirs.extend(with_twins(&export.out_dir, &export.package));
    }
    let mut read_only = Vec::new();
    for out_dir in out_dirs {
        let all_work = out_dir.join(report::WORK_FOLDER);
        for library in files::names_in(&all_work) {
            let folder = all_work.join(library);
            read_only.extend((folder != own_folder).then(|| Store::inside(&folder)));
        }
    }
    Ok(Cache::new(own, shared, read_only))
}

/// An `OUT_DIR`, and then the others of its package and profile. Cargo has one for `build`, for
/// `check`, for `clippy` and for each set of features.
///
/// They are `build/PACKAGE-HASH/out`, or in Cargo's newer layout `build/PACKAGE/HASH/out`. Cargo
/// promises neither, but a wrong guess only costs cache hits.
fn with_twins(out_dir: &Utf8Path, package: &str) -> Vec<Utf8PathBuf> {
    let mut found = vec![out_dir.to_owned()];
    let Some(units) = out_dir.ancestors().nth(2) else {
        return found;
    };
    for name in files::names_in(units) {
        let (owner, _hash) =
            (name.rsplit_once('-')).unwrap_or((units.file_name().unwrap_or_default(), &name));
        if owner == package {
            let twin = units.join(&name).join("out");
            found.extend((twin != out_dir).then_some(twin));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twins_are_found_in_both_of_cargos_layouts() {
        for units in [
            ["my-app-2", "my-app-1", "my-app-sys-3"],
            ["my-app/2", "my-app/1", "other/3"],
        ] {
            let build = tempfile::tempdir().unwrap();
            let build = Utf8Path::from_path(build.path()).unwrap();
            let out_dirs = units.map(|unit| build.join(unit).join("out"));
            out_dirs.iter().try_for_each(files::create_dir).unwrap();
            assert_eq!(with_twins(&out_dirs[0], "my-app"), out_dirs[..2]);
        }
    }
}
