//! Random programs give the CPU's results, bit for bit, on every generation.
//!
//! `HIP_TEST_SEEDS=100..200` tries other programs than the usual ones. The compiler is on trial as
//! much as the simulator, so read the machine code of a line that fails.

mod expressions;
mod statements;
mod types;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hip_tests::{Ran, Run, Toolchain, fixture, on_toolchains, scratch_folder, seeds};

/// Clang 15 and runtime 5.2 know the first six.
const ARCHS: [&str; 10] = [
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx1010", "gfx1030", "gfx942", "gfx1100", "gfx1151",
    "gfx1201",
];
const ALSO_IN_WAVE64: [&str; 3] = ["gfx1030", "gfx1100", "gfx1201"];

/// A program's source and its CPU build, in a folder that stays if the test fails.
struct Program {
    toolchain: Toolchain,
    folder: PathBuf,
}

impl Program {
    fn new(toolchain: Toolchain, source: &str) -> Self {
        let folder = scratch_folder().keep();
        fs::write(folder.join("program.hip"), source).unwrap();
        let program = Self { toolchain, folder };
        program
            .clang()
            .args(["-O2", "-D__HIP_PLATFORM_AMD__", "-c"])
            .arg(fixture("simulator/random/compare.cpp"))
            .run();
        // With undefined behaviour, a program would have no right results.
        program
            .clang()
            .args(["-fsanitize=undefined", "-fsanitize-trap=undefined"])
            // The system's libgcc cannot convert to `__bf16`, which clang 15 does not have.
            .args((toolchain != Toolchain::System).then_some("--rtlib=compiler-rt"))
            .args([
                "compare.o",
                "-xc++",
                "program.hip",
                "-lamdhip64",
                "-ocompare",
            ])
            .run();
        program
    }

    fn clang(&self) -> Command {
        let mut clang = self.toolchain.clang();
        clang
            .current_dir(&self.folder)
            .args(["-std=c++20", "-w", "-fwrapv", "-fno-strict-aliasing"])
            .args(["-ffp-contract=off", "-I"])
            .arg(fixture("simulator/random"));
        clang
    }

    fn code_object(&self, arch: &str, flags: &[&str]) -> PathBuf {
        let path = self.folder.join(format!("{arch}{}.co", flags.concat()));
        self.clang()
            .args(["--cuda-device-only", "--no-gpu-bundle-output"])
            .args(["-nogpuinc", "-nogpulib", &format!("--offload-arch={arch}")])
            .args(flags)
            .args(["-xhip", "program.hip", "-o"])
            .arg(&path)
            .run();
        path
    }

    fn compare(&self, arch: &str, code_objects: &[impl AsRef<Path>]) -> Ran {
        let mut compare = self.toolchain.simulate(arch, self.folder.join("compare"));
        compare
            .args(code_objects.iter().map(AsRef::as_ref))
            .try_run()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            fs::remove_dir_all(&self.folder).unwrap();
        }
    }
}

on_toolchains!(amd: results_equal_the_cpus);
fn results_equal_the_cpus(toolchain: Toolchain) {
    let is_recent = toolchain != Toolchain::System;
    for seed in seeds(0..1) {
        // Each toolchain has programs of its own, so that a generation meets several.
        let source = statements::program(3 * seed + toolchain as u64, is_recent);
        let program = Program::new(toolchain, &source);
        // The two recent toolchains take turns at the archs.
        let turns = ARCHS
            .iter()
            .skip((seed + toolchain as u64) as usize % 2)
            .step_by(2);
        for arch in if is_recent {
            Vec::from_iter(turns)
        } else {
            Vec::from_iter(&ARCHS[..6])
        } {
            let mut code_objects = Vec::new();
            for level in ["-O0", "-O3"] {
                code_objects.push(program.code_object(arch, &[level]));
                if ALSO_IN_WAVE64.contains(arch) {
                    code_objects.push(program.code_object(arch, &[level, "-mwavefrontsize64"]));
                }
            }
            let ran = program.compare(arch, &code_objects).succeeded();
            let count = ran.stdout.strip_suffix(" values are equal\n");
            assert!(count.unwrap().parse::<u64>().unwrap() > 100_000, "{ran}");
        }
    }
}

#[test]
fn a_zero_of_the_wrong_sign_is_found() {
    let source = "#include \"prelude.h\"
        CASE(0) { KEEP(0, f32, f32, t.thread == 99 ? ZERO : INPUT(f32, f32, 0, thread)); }";
    let program = Program::new(Toolchain::System, &source.replace("ZERO", "0.0f"));
    fs::write(program.folder.join("program.hip"), source).unwrap();
    let wrong = program.code_object("gfx90a", &["-DZERO=-0.0f"]);
    let ran = program.compare("gfx90a", &[wrong]).failed();
    let report = "line 2, thread 99, element 0: 0 on the CPU, 0x80000000 on the GPU\n";
    assert!(ran.stdout.ends_with(report), "{ran}");
}
