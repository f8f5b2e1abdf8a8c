//! The shared libraries that hold most of the code of clang and lld.

use camino::{Utf8Path, Utf8PathBuf};

use crate::format::dynamic;
use crate::support::CollectVec;
use crate::support::env::Env;

/// Returns the LLVM libraries that `program` needs, from its own install or the system.
pub fn llvm_libraries(program: &Utf8Path) -> Vec<Utf8PathBuf> {
    let (Ok(real), Some(dynamic)) = (program.canonicalize_utf8(), dynamic::read(program)) else {
        return Vec::new();
    };
    let system = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = [
        real.with_file_name("../lib"),
        system.into(),
        "/usr/lib64".into(),
        "/usr/lib".into(),
    ];
    (dynamic.needed.iter())
        .filter(|name| {
            ["libLLVM", "libclang", "liblld"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
        })
        .filter_map(|name| {
            folders
                .iter()
                .map(|folder| folder.join(name))
                .find(|path| path.is_file())
        })
        .collect_vec()
}

/// Returns `LD_LIBRARY_PATH` without the folders that hold another build of the compiler's LLVM
/// libraries, or `None` if there are no such folders.
///
/// Users put the HIP runtime's folder there to run their programs, and that folder may have an LLVM
/// of its own, which the compiler would load in place of its own.
pub(super) fn safe_library_path(env: &Env, compiler: &Utf8Path) -> Option<String> {
    let path = env.peek("LD_LIBRARY_PATH")?;
    let own = llvm_libraries(compiler);
    let shadows = |folder: &&str| {
        own.iter().any(|library| {
            let other = Utf8Path::new(folder).join(library.file_name().unwrap_or_default());
            other
                .canonicalize()
                .is_ok_and(|other| library.canonicalize().is_ok_and(|real| real != other))
        })
    };
    let (dropped, kept): (Vec<&str>, Vec<&str>) = path.split(':').partition(shadows);
    (!dropped.is_empty()).then(|| kept.join(":"))
}
