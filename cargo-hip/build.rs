//! Embeds hip-build's source, for `cargo hip new` to copy where the original is out of reach.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use hip_build::internal::SOURCE_DIR;
use hip_build::internal::files::names_in;

fn main() {
    let root = Path::new(SOURCE_DIR);
    let mut files = files_below(root, PathBuf::from("src"));
    let wanted = |name: &String| {
        ["Cargo.toml", "build.rs"].contains(&name.as_str()) || name.starts_with("LICENSE")
    };
    files.extend(names_in(root).into_iter().filter(wanted).map(PathBuf::from));
    let mut list = String::from("&[");
    for file in files {
        let source = root.join(&file);
        write!(list, "({file:?}, include_bytes!({source:?})),").unwrap();
    }
    let out_dir = PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    std::fs::write(out_dir.join("hip_build_files.rs"), list + "]").unwrap();

    // A change in hip-build rebuilds this script, and so reruns it.
    println!("cargo::rerun-if-changed=build.rs");
}

fn files_below(root: &Path, path: PathBuf) -> Vec<PathBuf> {
    if root.join(&path).is_file() {
        return vec![path];
    }
    let names = names_in(root.join(&path)).into_iter();
    let names = names.filter(|name| !name.starts_with('.') && !name.ends_with('~'));
    names
        .flat_map(|name| files_below(root, path.join(name)))
        .collect()
}
