//! `package`. The `dev` profile spares a second build of hip-build, and changes nothing else.

use std::fs;
use std::path::{Path, PathBuf};

use hip_tests::{
    Project, Recording, Run, Toolchain, assert_json_shape, files_under, fixture, json_shape,
    on_toolchains,
};
use serde_json::{Value, json};

use super::{each, hip, items};

const FILL: &str = "__global__ void fill(int* p) { *p = 1; }";

#[track_caller]
fn package(project: &Project, arguments: &str) -> Value {
    hip(
        project,
        &format!("package --profile dev --json {arguments}"),
    )
    .succeeded()
    .json()
}

/// Unpacks an archive with the system's tar, and gives its folder and its manifest.
fn unpack(project: &Project, archive: &str) -> (PathBuf, Value) {
    project
        .command("tar")
        .args(["-xzf", archive, "-C", ".."])
        .run();
    let name = Path::new(archive).file_name().unwrap().to_str().unwrap();
    let folder = project
        .path("..")
        .join(name.strip_suffix(".tar.gz").unwrap());
    let manifest = fs::read(folder.join("manifest.json")).unwrap();
    (folder, serde_json::from_slice(&manifest).unwrap())
}

fn labels(packaged: &Value) -> Vec<&str> {
    let files = each(&packaged["archives"], "file").into_iter();
    files
        .map(|file| file.rsplit_once("-linux-gnu-").unwrap().1)
        .collect()
}

#[test]
fn a_fat_archive_runs_describes_itself_and_is_reproducible() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    project
        .hip("kernels/fill.hip", FILL)
        .hip("plugin/k.hip", "__global__ void extra() {}");
    project.build_script(
        r#"Build::new().dir("kernels").compile("kernels");
           Build::new().dir("plugin").compile_module("plugin");"#,
    );
    let packaged = package(&project, "--arch gfx1030,mi250 -o dist");
    assert_eq!(labels(&packaged), ["amd.tar.gz"]);
    let archive = packaged["archives"][0]["file"].as_str().unwrap();
    let (folder, manifest) = unpack(&project, archive);
    let mut program = project.command(folder.join("bin/app"));
    Recording::of(Toolchain::System, &mut program).assert_complete(&["gfx90a", "gfx1030"]);

    assert_eq!(manifest["archs"], json!(["gfx90a", "gfx1030"]));
    assert_eq!(
        each(&manifest["kernels"], "demangled"),
        ["fill(int*)", "extra()"]
    );
    assert_eq!(
        each(&manifest["files"], "path"),
        ["bin/app", "modules/plugin.hipfb"]
    );
    assert!(
        manifest["toolchain"]["compilers"][0]
            .as_str()
            .unwrap()
            .contains("clang")
    );
    assert!(items(&manifest["files"][0]["needs"]).contains(&manifest["runtime"]["library"]));
    let sum = project
        .command("sha256sum")
        .arg(folder.join("bin/app"))
        .run()
        .stdout;
    assert_eq!(manifest["files"][0]["sha256"], sum[..64]);
    let mut check = project.command("sha256sum");
    let checked = check
        .args(["--check", "SHA256SUMS"])
        .current_dir(project.path("dist"))
        .run();
    assert_eq!(checked.stdout.matches(": OK").count(), 2);
    assert_json_shape("package", &[&packaged]);
    assert_json_shape("package-manifest", &[&manifest]);
    // The sample is never remade: what reads a stored manifest must read a new one too.
    let sample = fs::read(fixture("formats/package-manifest-1.json")).unwrap();
    let released = json_shape(&serde_json::from_slice(&sample).unwrap());
    assert_eq!(&released - &json_shape(&manifest), [].into());

    let first = fs::read(project.path(archive)).unwrap();
    project.remove("dist").remove("target");
    package(&project, "--arch gfx90a,gfx1030 -o dist");
    assert!(fs::read(project.path(archive)).unwrap() == first);
}

#[test]
fn a_split_release_compiles_no_job_twice() {
    let project = Project::new(Toolchain::System);
    project.hip("kernels/fill.hip", FILL).manifest(
        r#"[package.metadata.hip]
           archs = ["servers", "gfx90a:xnack-", "gfx1030", "sm_90"]
           arch-sets.servers = ["gfx908", "gfx90a:xnack-"]"#,
    );
    // Keeps each run's report, since the next run writes over it.
    project.build_script(
        r#"Build::new().dir("kernels").compile("kernels");
           let report = std::env::var("OUT_DIR").unwrap() + "/hip-build/kernels/report.json";
           std::fs::create_dir_all("../reports").unwrap();
           std::fs::copy(report, format!("../reports/{}", std::process::id())).unwrap();"#,
    );
    let packaged = package(&project, "--split");
    assert_eq!(
        labels(&packaged),
        [
            "servers.tar.gz",
            "gfx90a-xnack-off.tar.gz",
            "gfx1030.tar.gz"
        ]
    );
    let expected = [
        &["gfx908", "gfx90a:xnack-"][..],
        &["gfx90a:xnack-"],
        &["gfx1030"],
    ];
    for (archive, archs) in each(&packaged["archives"], "file")
        .into_iter()
        .zip(expected)
    {
        assert!(Path::new(archive).starts_with(project.path("target/debug/hip-package")));
        let mut program = project.command(unpack(&project, archive).0.join("bin/app"));
        Recording::of(Toolchain::System, &mut program).assert_complete(archs);
    }

    let read = |path| {
        hip_toolchain::format::json::from_slice::<hip_tests::Report>(&fs::read(path).unwrap())
            .unwrap()
    };
    let reports = files_under(project.path("../reports"))
        .into_iter()
        .map(read);
    let mut job_counts: Vec<_> = reports
        .map(|report| (report.archs.len(), report.jobs.len()))
        .collect();
    job_counts.sort_unstable();
    assert_eq!(job_counts[..3], [(1, 0), (1, 0), (2, 0)]);
    assert_eq!(
        (&packaged["compile_jobs"], &packaged["repeated_jobs"]),
        (&json!(4), &json!(0))
    );
}

#[test]
fn a_gap_in_any_variant_stops_the_whole_release() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    project.hip(
        "kernels/fill.hip",
        &format!("__global__ void all() {{}}\n#ifndef __gfx1030__\n{FILL}\n#endif"),
    );
    let ran = hip(
        &project,
        "package --profile dev --split --arch gfx90a,gfx1030 -o dist",
    );
    ran.failed()
        .assert_says(&["Verified bin/app for gfx90a", "`fill(int*)`"]);
    assert_eq!(fs::read_dir(project.path("dist")).unwrap().count(), 0);

    project
        .hip("kernels/fill.hip", FILL)
        .remove("src/main.rs")
        .write("src/lib.rs", "");
    hip(&project, "package --profile dev")
        .failed()
        .assert_says(&["made no program"]);
    project.manifest("[lib]\ncrate-type = [\"cdylib\", \"staticlib\"]");
    let (_, manifest) = unpack(
        &project,
        each(&package(&project, "")["archives"], "file")[0],
    );
    assert_eq!(
        each(&manifest["files"], "path"),
        ["lib/libapp.a", "lib/libapp.so"]
    );
}

on_toolchains!([nvidia]: machine_code_and_ptx_are_packaged);
fn machine_code_and_ptx_are_packaged(toolchain: Toolchain) {
    let project = Project::new(toolchain);
    project.hip(
        "kernels/fill.hip",
        &format!("{FILL}\nvoid launch() {{ fill<<<1, 1>>>(nullptr); }}"),
    );
    let packaged = package(&project, "--split --arch sm_80,compute_90");
    assert_eq!(labels(&packaged), ["sm_80.tar.gz", "compute_90.tar.gz"]);
    assert_eq!(packaged["compile_jobs"], 2);
    for (archive, passes) in each(&packaged["archives"], "file")
        .into_iter()
        .zip([true, false])
    {
        let (folder, manifest) = unpack(&project, archive);
        assert_eq!(manifest["platform"], "nvidia");
        assert_eq!(manifest["runtime"]["library"], "libcuda.so.1");
        assert_eq!(each(&manifest["kernels"], "demangled"), ["fill(int*)"]);
        let program = folder.join("bin/app");
        let on_a100 = project.cargo_hip(&["verify", program.to_str().unwrap(), "--arch=a100"]);
        assert_eq!(on_a100.status.success(), passes, "{on_a100}");
    }
}
