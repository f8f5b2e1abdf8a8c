//! The released interface. A line that stops compiling is a break for users; add lines, never edit them.

use std::ffi::OsString;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};

use hip_build::{Build, Error, ErrorKind, Platform, SourceFile, Toolchain};

type Setter<T> = fn(&mut Build, T) -> &mut Build;
type Output<T> = fn(&Build, &str) -> T;
type Question<T> = fn(&Build) -> T;

fn is_plain_value<T: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static>() {
}
fn is_error<T: std::error::Error>() {}
fn is_key<T: Copy + Eq + std::hash::Hash>() {}

#[test]
fn every_released_item_keeps_its_type() {
    is_plain_value::<(Build, Error, ErrorKind)>();
    is_error::<Error>();
    is_key::<ErrorKind>();
    let _: [fn() -> Build; 2] = [Build::new, Build::default];
    let _: [Setter<PathBuf>; 7] = [
        Build::file,
        Build::dir,
        Build::device_archive,
        Build::include,
        Build::export_include,
        Build::precompile,
        Build::launcher,
    ];
    let _: [Setter<Vec<&Path>>; 2] = [Build::files, Build::includes];
    let _: [Setter<Vec<String>>; 2] = [Build::archs, Build::export_kernels];
    let _: [Setter<OsString>; 4] = [
        Build::flag,
        Build::host_flag,
        Build::device_flag,
        Build::link_flag,
    ];
    let _: [Setter<bool>; 9] = [
        Build::debug,
        Build::device_debug,
        Build::fast_math,
        Build::warnings,
        Build::rdc,
        Build::compress,
        Build::precompiled_headers,
        Build::cache,
        Build::link_groups,
    ];
    let _: Setter<u32> = Build::opt_level;
    let _: [Output<()>; 2] = [Build::compile, Build::compile_device_library];
    let _: [Output<Result<(), Error>>; 2] = [Build::try_compile, Build::try_compile_device_library];
    let _: Output<PathBuf> = Build::compile_module;
    let _: Output<Result<PathBuf, Error>> = Build::try_compile_module;
    let _ = {
        use ErrorKind::*;
        [
            Config,
            Arch,
            Toolchain,
            Unsupported,
            Compile,
            Link,
            Format,
            Prebuilt,
            Io,
        ]
    };

    is_plain_value::<(Platform, SourceFile, Toolchain)>();
    let _: [Setter<Vec<String>>; 2] = [Build::extensions, Build::only_archs];
    let _: [Setter<bool>; 4] = [
        Build::ptx,
        Build::rpath,
        Build::cargo_metadata,
        Build::cargo_warnings,
    ];
    let _: (Setter<PathBuf>, Setter<OsString>) = (Build::exclude, Build::flag_if_supported);
    let _: Setter<Platform> = Build::platform;
    let _: Output<PathBuf> = Build::compile_modules;
    let _: Output<Result<PathBuf, Error>> = Build::try_compile_modules;
    let _: (
        Question<Platform>,
        Question<Vec<String>>,
        Question<Toolchain>,
    ) = (Build::get_platform, Build::get_archs, Build::get_toolchain);
    let _: Question<Result<Platform, Error>> = Build::try_get_platform;
    let _: Question<Result<Vec<String>, Error>> = Build::try_get_archs;
    let _: Question<Result<Toolchain, Error>> = Build::try_get_toolchain;
    let _: [fn(&Toolchain) -> &Path; 3] =
        [Toolchain::root, Toolchain::library_dir, Toolchain::compiler];
    let _: fn(&Toolchain) -> Vec<&Path> = Toolchain::include_dirs;
    let _: fn(&Toolchain) -> Platform = Toolchain::platform;
    let _: fn(&Toolchain) -> Option<(u32, u32)> = Toolchain::hip_version;
    Build::new().cudart("shared").file_with("a.hip", |file| {
        file.define("A", None).define("B", "1").fast_math(true);
        file.flag("-a").host_flag("-b").device_flag("-c");
        file.flag_if_supported("-d").only_archs(["rdna3"]);
    });

    let _: Setter<bool> = Build::bindings;
    Build::new()
        .instantiate("a", "k<1>")
        .file_with("a.hip", |file| {
            file.instantiate("b", "k<2>");
        });

    let outside_cargo = Build::new()
        .std("c++20")
        .define("A", None)
        .define("B", "1")
        .define("C", Some("2"))
        .file("a.hip")
        .flag("-Wall")
        .archs(["gfx90a"])
        .try_compile("kernels");
    assert_eq!(
        outside_cargo.map_err(|error| error.kind()),
        Err(ErrorKind::Config)
    );
}
