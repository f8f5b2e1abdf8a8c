//! Every way in which flags, variables, the clock and the toolchain change.

use std::fs;
use std::os::unix::fs::symlink;
use std::thread::sleep;
use std::time::Duration;

use hip_tests::{JobKind, Project, Run, Toolchain, on_toolchains};

use super::{NOTHING, light, rebuild};

const A: [&str; 2] = ["a.hip", "a.hip gfx90a"];
const HOST: [&str; 2] = ["a.hip", "b.hip"];
const DEVICE: [&str; 2] = ["a.hip gfx90a", "b.hip gfx90a"];
const BOTH: [&str; 4] = ["a.hip", "a.hip gfx90a", "b.hip", "b.hip gfx90a"];

#[test]
fn a_flag_reruns_the_jobs_that_it_reaches() {
    let mut project = light();
    project.build();
    rebuild(project.env("HIPFLAGS", "-DANY"), &BOTH);
    let adding = |call: &str| project.replace("build.rs", ".compile", &format!(".{call}.compile"));
    rebuild(adding(r#"host_flag("-fstack-protector-all")"#), &HOST);
    rebuild(adding(r#"device_flag("-fno-unroll-loops")"#), &DEVICE);
    let link = rebuild(adding(r#"link_flag("--strip-all")"#), &NOTHING);
    assert_eq!(link.jobs(JobKind::Link).len(), 2);
}

/// With a shared cache, since Cargo gives each profile an `OUT_DIR` of its own.
#[test]
fn the_profile_reruns_the_jobs_that_it_reaches() {
    let mut project = light();
    project
        .env("HIP_BUILD_CACHE", project.path("../cache"))
        .build();
    let profile = "[profile.dev.package.app]\nopt-level = 2";
    rebuild(project.manifest(profile), &HOST);
    rebuild(
        project.manifest(&format!("{profile}\ndebug-assertions = false")),
        &BOTH,
    );
}

#[test]
fn search_path_variables_are_tracked() {
    for variable in ["CPATH", "CPLUS_INCLUDE_PATH"] {
        let mut project = light();
        project.rename("include/value.h", "../one/value.h");
        project.write("../two/value.h", "constexpr int value = 2;");
        let before = project
            .env(variable, project.path("../one"))
            .build()
            .archive();
        let after = rebuild(project.env(variable, project.path("../two")), &BOTH).archive();
        assert!(before != after);
        rebuild(
            project.write("../two/value.h", "constexpr int value = 3;"),
            &A,
        );
    }
}

#[test]
fn a_file_of_flags_is_tracked() {
    let mut project = light();
    project
        .replace("kernels/a.hip", "= value", "= CHOICE")
        .write("flags.txt", "-DCHOICE=1");
    project.env("HIPFLAGS", "@flags.txt").build();
    rebuild(project.write("flags.txt", "-DCHOICE=2"), &BOTH);
}

const PRINT_STAMP: &str = r#"
unsafe extern "C" {
    safe fn stamp() -> *const std::ffi::c_char;
}
fn main() {
    print!("{:?}", unsafe { std::ffi::CStr::from_ptr(stamp()) });
}"#;

fn stamped(toolchain: Toolchain) -> Project {
    let project = Project::fixture(toolchain, "light");
    project.append("include/value.h", "#define STAMP __DATE__ \" \" __TIME__");
    project.append(
        "kernels/a.hip",
        r#"extern "C" const char* stamp() { return STAMP; }"#,
    );
    project.write("src/main.rs", PRINT_STAMP);
    project
}

#[test]
fn a_file_that_reads_the_clock_is_compiled_each_time() {
    let project = stamped(Toolchain::System);
    let first = project.command(project.build().executable()).run().stdout;
    sleep(Duration::from_secs(1));
    let again = project.touch("kernels/b.hip").build();
    assert_eq!(again.jobs(JobKind::Host), ["kernels/a.hip"]);
    assert_ne!(project.command(again.executable()).run().stdout, first);
}

on_toolchains!([rocm6]: source_date_epoch_sets_the_clock);
fn source_date_epoch_sets_the_clock(toolchain: Toolchain) {
    let mut project = stamped(toolchain);
    project.env("SOURCE_DATE_EPOCH", "0").build();
    let later = project.env("SOURCE_DATE_EPOCH", "86401").build();
    assert_eq!(
        project.command(later.executable()).run().stdout,
        "\"Jan  2 1970 00:00:01\""
    );
    project.assert_as_clean(&later);
}

/// An install in `../rocm` whose compiler, linker and device libraries are copies.
fn install_privately(project: &mut Project) {
    let (toolchain, rocm) = (project.toolchain(), project.path("../rocm"));
    fs::create_dir_all(rocm.join("llvm/bin")).unwrap();
    for shared in ["bin", "include", "lib", "share", "llvm/lib", "llvm/include"] {
        symlink(toolchain.root().join(shared), rocm.join(shared)).unwrap();
    }
    for tool in fs::read_dir(toolchain.llvm_tool("")).unwrap().flatten() {
        let private = rocm.join("llvm/bin").join(tool.file_name());
        match tool.path().canonicalize().unwrap_or_default().file_name() {
            Some(name) if name == tool.file_name() && (name == "clang" || name == "lld") => {
                fs::copy(tool.path(), private).map(drop)
            }
            Some(name) if name == "clang" || name == "lld" => symlink(name, private),
            _ => symlink(tool.path(), private),
        }
        .unwrap();
    }
    project.copy_in(toolchain.device_libraries(), "../rocm/amdgcn/bitcode");
    project.env("ROCM_PATH", rocm);
}

on_toolchains!([rocm6]: tools_replaced_in_place_are_noticed);
fn tools_replaced_in_place_are_noticed(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    install_privately(&mut project);
    project.replace("build.rs", ".flag(\"-nogpulib\")", "");
    project.replace("kernels/a.hip", "value; }", "__ockl_lane_u32(); }");
    project.replace(
        "kernels/a.hip",
        "#include <value.h>",
        r#"extern "C" __device__ int __ockl_lane_u32();"#,
    );
    let original = project.build().archive();

    // A program still runs with a byte at its end, and has the same version line.
    let upgrade = |path| {
        let bytes = fs::read(project.path(path)).unwrap();
        project.write(path, [&bytes[..], &[0]].concat())
    };
    let linker = rebuild(upgrade("../rocm/llvm/bin/lld"), &NOTHING);
    assert_eq!(linker.jobs(JobKind::Link).len(), 2);
    rebuild(upgrade("../rocm/llvm/bin/clang"), &BOTH);

    let library = "../rocm/amdgcn/bitcode/ockl.bc";
    project.write(
        "../ockl.ll",
        "target triple = \"amdgcn-amd-amdhsa\"\n\
         define linkonce_odr i32 @__ockl_lane_u32() { ret i32 12345 }",
    );
    project
        .command(toolchain.llvm_tool("llvm-as"))
        .args(["../ockl.ll", "-o", library])
        .run();
    assert!(rebuild(&project, &DEVICE).archive() != original);
}
