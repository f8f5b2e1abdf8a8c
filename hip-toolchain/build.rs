//! Hashes this crate's source for cache keys, since two commits can have one version number, and
//! lists its files for `cargo hip new --vendor`.
//!
//! hip-build and hip-toolchain each have a copy of this script. A packaged crate cannot read another's
//! files, and a build dependency between the two would keep Cargo from compiling them in parallel.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    let mut list = String::from("&[");
    for root in [
        "src",
        "build.rs",
        "Cargo.toml",
        "LICENSE-APACHE",
        "LICENSE-MIT",
    ] {
        add(root, &mut hasher, &mut list)?;
    }
    println!("cargo::rustc-env=SOURCE_HASH={:016x}", hasher.finish());
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=Cargo.toml");
    let out_dir = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out_dir).join("source_files.rs"), list + "]")
}

/// Adds a file, or all the files below a folder, to the hash and the list.
fn add(path: &str, hasher: &mut DefaultHasher, list: &mut String) -> io::Result<()> {
    if Path::new(path).is_file() {
        (path, fs::read(path)?).hash(hasher);
        let absolute = env::current_dir()?.join(path);
        *list += &format!("({path:?}, include_bytes!({absolute:?})),");
    } else if Path::new(path).is_dir() {
        // Inserting in order compiles faster than `sort` or a `BTreeSet` does.
        let mut names = Vec::new();
        for entry in fs::read_dir(path)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            names.insert(names.partition_point(|it| *it < name), name);
        }
        for name in names {
            let is_editors_file = name.starts_with('.') || name.ends_with('~');
            if !is_editors_file {
                add(&format!("{path}/{name}"), hasher, list)?;
            }
        }
    }
    Ok(())
}
