//! The two builds of a program, in one scratch project.

use std::path::PathBuf;

use hip_tests::{Bundle, Outcome, Project, Ran, Run};

use super::program::Program;

/// Replaces the project's last program, and all that hip-build kept of it. The compiled build script
/// stays, which saves compiling it for each.
pub fn write(project: &mut Project, program: &Program) {
    let scripts = ["debug", "release"].map(|it| project.path(format!("target/{it}/build")));
    let units = scripts
        .iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten();
    let units = units.filter(|unit| unit.file_name().to_string_lossy().starts_with("app-"));
    let out_dirs = units.map(|unit| unit.path().join("out"));
    for folder in out_dirs.chain(["kernels", "clang"].map(|it| project.path(it))) {
        if folder.exists() {
            project.remove(folder);
        }
    }
    let settings = &program.settings;
    for (path, content) in &program.files {
        project.write(path, content);
    }
    project.write("calls", settings.calls.join("\n"));
    let variables = [
        ("HIP_ARCHS", settings.archs.join(",")),
        ("HIPFLAGS", settings.hipflags.join(" ")),
        ("CXXFLAGS", settings.cxxflags.join(" ")),
        // No header here is large enough to pay.
        ("HIP_BUILD_FORCE_PCH", "1".to_owned()),
    ];
    let mut commands = String::new();
    for (name, value) in variables {
        commands += &format!("{name}='{value}' ");
        project.env(name, value);
    }
    commands += &format!("cargo {}\n", cargo_arguments(program).join(" "));
    project.write("commands", commands);
}

pub fn with_hip_build(project: &Project, program: &Program) -> Outcome {
    project.try_cargo(cargo_arguments(program))
}

/// `-fgpu-rdc -c` for each source, and one `--hip-link`. Returns the executable, or the command that
/// failed.
pub fn with_clang(project: &Project, program: &Program) -> Result<PathBuf, Ran> {
    let run = |arguments: &[&str]| {
        let mut clang = project.toolchain().clang();
        clang
            .arg("-fgpu-rdc")
            .args(&program.settings.clang_flags)
            .args(arguments);
        project.append("commands", &format!("{clang:?}"));
        let ran = clang.current_dir(project.root()).try_run();
        if ran.status.success() {
            Ok(())
        } else {
            Err(ran)
        }
    };
    std::fs::create_dir(project.path("clang")).unwrap();
    let mut objects = Vec::new();
    for source in &program.sources {
        let object = source.replace("kernels", "clang").replace(".hip", ".o");
        run(&["-c", source, "-o", &object])?;
        objects.push(object);
    }
    let mut link = vec!["--hip-link", "-o", "clang/app"];
    link.extend(objects.iter().map(String::as_str));
    link.extend(["-lamdhip64", "-Wl,--allow-shlib-undefined"]);
    run(&link).map(|()| project.path("clang/app"))
}

/// The device code of each source that clang can build without `-fgpu-rdc`.
pub fn without_rdc(project: &Project, program: &Program) -> Vec<Bundle> {
    let build = |source: &String| {
        let mut clang = project.toolchain().clang();
        clang.args(&program.settings.clang_flags).args([
            "--cuda-device-only",
            "-c",
            source,
            "-o",
            "clang/alone",
        ]);
        let ran = clang.current_dir(project.root()).try_run();
        let bytes = || std::fs::read(project.path("clang/alone")).unwrap();
        (ran.status.success()).then(|| Bundle::new(project.toolchain(), bytes()))
    };
    program.sources.iter().filter_map(build).collect()
}

fn cargo_arguments(program: &Program) -> &'static [&'static str] {
    match program.settings.is_release {
        true => &["build", "--release"],
        false => &["build"],
    }
}
