//! The stores in which a build looks for results.

use hip_toolchain::cache::shared;
use hip_toolchain::support::{PushAll, files};
use hip_toolchain::{Result, report};

use crate::config::Config;
use crate::config::out_dirs::with_twins;
use crate::engine::cache::Cache;
use crate::engine::store::Store;

pub fn open_cache(config: &Config) -> Result<Cache> {
    let own_folder = config.work_dir();
    let own = Store::inside(&own_folder);
    if !config.cache {
        return Ok(Cache::disabled(own));
    }
    let shared = match shared::folder(&config.env)? {
        Some(folder) => Some((Store { folder }, shared::size_limit(&config.env)?)),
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
            read_only.push_all((folder != own_folder).then(|| Store::inside(&folder)));
        }
    }
    Ok(Cache::new(own, shared, read_only))
}
