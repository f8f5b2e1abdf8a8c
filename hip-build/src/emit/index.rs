//! The Rust source that tells a crate what was built, and for which archs.
//!
//! Names and paths are written with `{:?}`, which makes string literals of them. The paths are
//! relative to the index, so that `OUT_DIR` can move.

use std::fmt::Write as _;

use hip_toolchain::arch::Arch;
use hip_toolchain::support::CollectVec;

/// A crate need not use an item, and `include!` takes no attribute for a whole file.
const UNUSED: &str = "#[allow(dead_code, unreachable_pub)]";

pub struct Entry<'a> {
    pub name: &'a str,
    pub archs: Vec<String>,
    pub file: String,
    pub ptx: Option<String>,
}

pub fn names(archs: &[Arch]) -> Vec<String> {
    archs.iter().map(Arch::to_string).collect_vec()
}

pub fn of_library(archs: &[Arch], by_file: &[(String, Vec<Arch>)]) -> String {
    let mut rows = String::new();
    for (file, archs) in by_file {
        let _ = writeln!(rows, "        ({file:?}, &{:?}),", names(archs));
    }
    format!(
        "/// The archs that any file of the library was built for.
{UNUSED}
pub const ARCHS: &[&str] = &{:?};

/// Returns the archs that a source was built for, by its path in the package.
{UNUSED}
#[must_use]
pub fn archs_of(file: &str) -> Option<&'static [&'static str]> {{
    const FILES: &[(&str, &[&str])] = &[
{rows}    ];
    FILES.iter().find(|row| row.0 == file).map(|row| row.1)
}}
",
        names(archs)
    )
}

/// The alignment is that of the code objects in a bundle, so that they start on pages.
pub fn of_modules(entries: &[Entry]) -> String {
    let (mut statics, mut all) = (String::new(), String::new());
    for entry in entries {
        let (name, archs, file) = (entry.name, &entry.archs, &entry.file);
        let ptx = (entry.ptx.as_ref()).map(|file| format!("Some(include_str!({file:?}))"));
        let (ptx, identifier) = (ptx.as_deref().unwrap_or("None"), identifier(name));
        let _ = write!(all, "&{identifier}, ");
        let _ = write!(
            statics,
            "
/// The module of this name.
{UNUSED}
pub static {identifier}: Module = Module {{
    name: {name:?},
    archs: &{archs:?},
    bytes: &Aligned(*include_bytes!({file:?})).0,
    ptx: {ptx},
}};
"
        );
    }
    let count = entries.len();
    format!(
        "/// Device code to load with `hipModuleLoadData` or `cuModuleLoadData`.
{UNUSED}
#[derive(Clone, Copy, Debug)]
pub struct Module {{
    /// The source's name without its extension, or the name given to `compile_module`.
    pub name: &'static str,
    /// The archs that it has code for.
    pub archs: &'static [&'static str],
    /// The code, aligned to 4096 bytes. Without archs, it is empty.
    pub bytes: &'static [u8],
    /// For NVIDIA, the PTX of the oldest arch that has any.
    pub ptx: Option<&'static str>,
}}

#[repr(C, align(4096))]
struct Aligned<T>(T);

/// Returns all modules.
{UNUSED}
#[must_use]
pub fn all() -> &'static [&'static Module] {{
    // In capitals, the name could be a module's.
    #[allow(non_upper_case_globals)]
    static Every: [&Module; {count}] = [{all}];
    &Every
}}

/// Returns the module of this name.
{UNUSED}
#[must_use]
pub fn find(name: &str) -> Option<&'static Module> {{
    all().iter().copied().find(|module| module.name == name)
}}
{statics}"
    )
}

/// The name of a module's `static`.
pub fn identifier(name: &str) -> String {
    let upper = upper_case(name);
    match upper.starts_with(|c: char| c.is_ascii_digit()) || upper == "_" {
        true => format!("_{upper}"),
        false => upper,
    }
}

/// Spells a name with only `A` to `Z`, digits and `_`.
pub fn upper_case(name: &str) -> String {
    let spell = |c: char| match c.is_ascii_alphanumeric() {
        true => c.to_ascii_uppercase(),
        false => '_',
    };
    name.chars().map(spell).collect()
}
