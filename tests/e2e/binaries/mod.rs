//! The verbs that look inside files, on what clang, nvcc and hip-build have made.

mod built_by_cargo;
mod json;
mod lipo;
mod nvidia;
mod package;
mod reading;
mod verify;

use std::fs;

use hip_tests::{Project, Ran, Recording, Run, Toolchain};
use serde_json::Value;

/// What clang needs of the HIP headers. Without them a file compiles in a tenth of the time.
const PRELUDE: &str = r#"
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
"#;

const FILL: &str = "__global__ void fill(float* p, int n) { p[0] = n; }\nint main() {}";
const SCALE: &str = r#"extern "C" __global__ void scale(float* p) { p[0] *= 2; }"#;

/// A folder of files that hip-build has no part in.
struct Bench(Project);

impl Bench {
    /// Holds `fill.hip`, which has `main`, and `scale.hip`.
    fn new(toolchain: Toolchain) -> Self {
        let bench = Self(Project::bare(toolchain, "files"));
        bench.source("fill.hip", FILL).source("scale.hip", SCALE);
        bench
    }

    fn source(&self, name: &str, code: &str) -> &Self {
        self.0.write(name, format!("{PRELUDE}{code}\n"));
        self
    }

    /// Runs clang for a comma-separated list of archs.
    #[track_caller]
    fn clang(&self, archs: &str, line: &str) -> &Self {
        let mut clang = self.0.toolchain().clang();
        clang
            .args(["-nogpuinc", "-nogpulib", "-O2", "-fPIC"])
            .args(
                archs
                    .split(',')
                    .map(|arch| format!("--offload-arch={arch}")),
            )
            .args(line.split_whitespace())
            .current_dir(self.0.root())
            .run();
        self
    }

    /// Links host objects with the HIP runtime, as a Rust build would: with no device link.
    #[track_caller]
    fn link(&self, line: &str) -> &Self {
        let folder = self.0.toolchain().library_folder();
        self.tool(&format!("c++ {line} -L{} -lamdhip64", folder.display()))
    }

    /// Builds `app` from both files, which gives it two bundles.
    #[track_caller]
    fn app(&self, archs: &str) -> &Self {
        self.clang(archs, "-c fill.hip scale.hip")
            .link("fill.o scale.o -o app")
    }

    #[track_caller]
    fn tool(&self, line: &str) -> &Self {
        let (program, arguments) = line.split_once(' ').unwrap();
        self.0
            .command(program)
            .args(arguments.split_whitespace())
            .run();
        self
    }

    fn hip(&self, line: &str) -> Ran {
        hip(&self.0, line)
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        self.hip(&format!("{line} --json")).succeeded().json()
    }

    /// The gaps that `verify` finds, as `KIND ARCH SYMBOLS`. Its exit status must agree.
    #[track_caller]
    fn gaps(&self, arguments: &str) -> Vec<String> {
        let ran = self.hip(&format!("verify {arguments} --json"));
        let describe = |gap: &Value| {
            let symbols = items(&gap["symbols"]).iter();
            let words = [&gap["kind"], &gap["arch"]].into_iter().chain(symbols);
            words
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(" ")
        };
        let gaps: Vec<_> = items(&ran.json()["gaps"]).iter().map(describe).collect();
        assert_eq!(ran.status.code(), Some((!gaps.is_empty()).into()), "{ran}");
        gaps
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path(name)).unwrap()
    }

    fn record(&self, name: &str) -> Recording {
        Recording::of(self.0.toolchain(), &mut self.0.command(self.0.path(name)))
    }
}

fn hip(project: &Project, line: &str) -> Ran {
    project.cargo_hip(&line.split_whitespace().collect::<Vec<_>>())
}

#[track_caller]
fn items(array: &Value) -> &[Value] {
    array
        .as_array()
        .unwrap_or_else(|| panic!("{array} is no array"))
}

/// One string field of each of an array's objects.
#[track_caller]
fn each<'a>(array: &'a Value, field: &str) -> Vec<&'a str> {
    let objects = items(array).iter();
    objects
        .map(|object| object[field].as_str().unwrap())
        .collect()
}

/// Every entry in the output of `inspect`, sorted, as `ARCH KERNELS`.
fn entries(inspected: &Value) -> Vec<String> {
    let bundles = items(&inspected["bundles"]).iter();
    let describe = |entry: &Value| {
        let kernels = each(&entry["kernels"], "name").join(" ");
        format!("{} {kernels}", entry["arch"].as_str().unwrap())
    };
    let mut all: Vec<_> = bundles
        .flat_map(|b| items(&b["entries"]))
        .map(describe)
        .collect();
    all.sort();
    all
}

#[track_caller]
fn assert_prints(ran: &Ran, phrases: &[&str]) {
    assert!(ran.status.success(), "{ran}");
    for phrase in phrases {
        assert!(ran.stdout.contains(phrase), "no `{phrase}` in: {ran}");
    }
}
