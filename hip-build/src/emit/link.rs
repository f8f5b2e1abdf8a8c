//! The directives that link a program, and that let it find the runtime when it starts.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::discovery::is_system_folder;
use hip_toolchain::support::os;
use hip_toolchain::{IoContext, Result};

use super::cargo::Directives;
use crate::config::{Config, out_dirs};
use crate::session::Built;

/// `archive` is `None` for modules, whose crate may link the install's libraries by itself.
pub fn add(
    config: &Config,
    built: &Built,
    archive: Option<&Utf8Path>,
    directives: &mut Directives,
) -> Result<()> {
    if let Some(archive) = archive {
        directives.add("rustc-link-search", format!("native={}", config.out_dir));
        // Nothing refers to the constructors that register kernels, so a plain link would drop them.
        let name = unique_name(config, archive)?;
        directives.add("rustc-link-lib", format!("static:+whole-archive={name}"));
    }
    for folder in &built.runtime_folders {
        directives.add("rustc-link-search", format!("native={folder}"));
    }
    if let Some(folder) = built.run_path.as_ref().filter(|it| !is_system_folder(it)) {
        if let Some(link) = link_in_target_folder(config, folder) {
            directives.add("rustc-link-search", format!("native={link}"));
        }
        if config.rpath {
            // `-Wl,` would split the path at a comma.
            directives.add("rustc-link-arg", "-Xlinker");
            directives.add("rustc-link-arg", format!("-rpath={folder}"));
        }
    }
    if archive.is_some() {
        add_libraries(config, built, directives);
    }
    Ok(())
}

/// Cargo and nextest put a search folder on the loader's path only if it lies in the target folder.
fn link_in_target_folder(config: &Config, folder: &Utf8Path) -> Option<Utf8PathBuf> {
    let link = out_dirs::folder_for_links(&config.out_dir)?.join(config.platform.to_string());
    let _ = fs::remove_file(&link);
    os::symlink(folder, &link).ok().map(|()| link)
}

/// Links the archive to a second name that no other library has, and returns that name.
///
/// rustc finds archives by name and unpacks those of all dependencies into one folder, so of two
/// crates that both say `compile("kernels")` it would link one twice and the other not at all.
fn unique_name(config: &Config, archive: &Utf8Path) -> Result<String> {
    let name = format!("{}-{}", config.library.name, config.library.id().short());
    let alias = archive.with_file_name(format!("lib{name}.a"));
    let _ = fs::remove_file(&alias);
    fs::hard_link(archive, &alias)
        .or_else(|_| fs::copy(archive, &alias).map(drop))
        .cannot("write", &alias)?;
    Ok(name)
}

fn add_libraries(config: &Config, built: &Built, directives: &mut Directives) {
    for library in &built.runtime_libraries {
        directives.add("rustc-link-lib", library);
    }
    let cxx_library = cxx_library(config);
    if let Some(library) = cxx_library {
        directives.add("rustc-link-lib", library);
    }
    // rustc leaves out a dependency that no Rust code names, though our host code may call into it.
    // At the end of this package's own link lines, its archive supplies what `host_code` could not.
    let mut archives = Vec::new();
    for export in &config.imports {
        // An archive that takes over another's link group works only if it is linked whole, for its
        // markers, and ahead of that other archive. At the end of the line it would be neither.
        match &export.device {
            Some(device) if !device.takes_over_state => archives.push(&device.archive),
            _ => {}
        }
    }
    if !archives.is_empty() {
        archives
            .iter()
            .for_each(|archive| directives.add("rustc-link-arg", archive));
        let shared = cxx_library.filter(|library| !library.contains('='));
        shared
            .into_iter()
            .chain(["m", "c"])
            .for_each(|library| directives.add("rustc-link-arg", format!("-l{library}")));
    }
}

/// The C++ standard library to link. By `cc`'s convention, an empty `CXXSTDLIB` means that the user links it.
fn cxx_library(config: &Config) -> Option<&str> {
    match config.env.get_for_target("CXXSTDLIB") {
        Some((_, library)) => Some(library),
        None if config.env.iter().any(|(name, _)| name == "CXXSTDLIB") => None,
        None if config.library.flags.given().contains(&"-stdlib=libc++") => Some("c++"),
        None => Some("stdc++"),
    }
}
