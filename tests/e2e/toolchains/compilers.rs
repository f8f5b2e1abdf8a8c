//! Clang 20, 23 and 24, which the other topics leave out to save time.

use std::fs;

use hip_tests::{Bundle, JobKind, Probe, Project, Run, Toolchain, on_toolchains};

/// A GPU for each compiler. Clang 24 treats gfx90a unlike most others, so none has that one.
fn gpu(toolchain: Toolchain) -> &'static str {
    match toolchain {
        Toolchain::Clang20 => "gfx1030",
        Toolchain::Clang20NewDriver | Toolchain::Clang23OldDriver => "gfx1100",
        Toolchain::Clang23 => "gfx1201",
        _ => "gfx942",
    }
}

/// Has each kind of thing that registers, a call across files, and a call into a foreign object.
const SOURCES: [(&str, &str); 3] = [
    (
        "kernels/state.hip",
        "__device__ unsigned total = 1;
         __constant__ unsigned step = 2;
         __device__ unsigned advance() { return total += step; }",
    ),
    (
        "kernels/calls.hip",
        "__device__ unsigned advance(), vendor_double(unsigned);
         extern \"C\" __global__ void calls(unsigned* p) { *p = vendor_double(advance()); }",
    ),
    (
        "kernels/apart.hip",
        "__managed__ unsigned managed = 9;
         template <int N> __global__ void root(unsigned* p) { *p = sqrtf(managed + N); }
         template __global__ void root<16>(unsigned*);
         static __global__ void local(unsigned* p) { *p = 7; }
         void launch(unsigned* p) { local<<<1, 1>>>(p); }",
    ),
];

const VENDOR: &str = r#"
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
__attribute__((device)) unsigned vendor_double(unsigned x) { return 2 * x; }
__attribute__((global)) void vendor(unsigned* p) { *p = 11; }
"#;

on_toolchains!([clang20, clang20_new_driver, clang23, clang23_old_driver, clang24]: a_library_and_a_module_run);
fn a_library_and_a_module_run(toolchain: Toolchain) {
    let arch = gpu(toolchain);
    let mut project = Project::new(toolchain);
    project.env("HIP_ARCHS", arch).build_script(
        r#"let mut build = Build::new();
        build.dir("kernels").device_archive("vendor.o");
        build.compile("kernels");
        build.compile_module("module");"#,
    );
    for (path, code) in SOURCES {
        project.hip(path, code);
    }
    project.write("../vendor.hip", VENDOR);
    (toolchain.clang().current_dir(project.root()))
        .args(["-nogpuinc", "-fgpu-rdc", "-fPIC", "-O2", "-c"])
        .args(["--offload-arch=gfx908", &format!("--offload-arch={arch}")])
        .args(["../vendor.hip", "-o", "vendor.o"])
        .run();

    let build = project.build();
    assert!(!build.jobs(JobKind::Precompile).is_empty());
    assert_eq!(build.report_of("kernels").groups.len(), 2);
    assert_eq!(build.report_of("kernels").fallbacks, []);
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);
    let program = build.record();
    program.assert_complete(&[arch]);
    let mut gpu = program.probe(arch);
    gpu.write("step", 4);
    assert_eq!(
        ["calls", "calls", "root<16>", "local", "vendor"].map(|kernel| gpu.launch(kernel)),
        [10, 18, 5, 7, 11]
    );
    assert_eq!(gpu.read("total"), 9);

    let module = &build.report_of("module").output;
    let mut gpu = Probe::of_module(toolchain, arch, &fs::read(module).unwrap());
    assert_eq!(gpu.launch("calls"), 6);

    let executable = build.executable();
    let (executable, library) = (executable.to_str().unwrap(), build.report_of("kernels"));
    for file in [executable, library.output.as_str(), module.as_str()] {
        project
            .cargo_hip(&["verify", "--arch", arch, file])
            .succeeded();
    }
    for (file, archs) in [(executable, &[arch][..]), ("vendor.o", &[arch, "gfx908"])] {
        let text = project.cargo_hip(&["inspect", file]).succeeded().stdout;
        assert!(archs.iter().all(|arch| text.contains(arch)), "{text}");
    }
}

on_toolchains!([clang24]: every_gpu_that_the_compiler_knows_builds);
fn every_gpu_that_the_compiler_knows_builds(toolchain: Toolchain) {
    let query = ["--target=amdgcn-amd-amdhsa", "--print-supported-cpus"];
    let listing = toolchain.clang().arg("-nogpulib").args(query).run().stderr;
    let mut gpus: Vec<&str> = listing.split_whitespace().collect();
    gpus.retain(|word| word.starts_with("gfx"));
    assert!(gpus.contains(&"gfx1250-strict"), "{listing}");

    let mut project = Project::fixture(toolchain, "light");
    project.env("HIP_BUILD_NO_PCH", "1").remove("kernels/b.hip");
    // One bundle's table has no room for them all.
    for archs in gpus.chunks(40) {
        let build = project.env("HIP_ARCHS", archs.join(",")).build();
        let program = build.record();
        let bundle: &Bundle = &program.bundles[program.bundle_of("a")];
        assert_eq!(bundle.archs().len(), archs.len());
        for arch in archs {
            project.write("../a.co", &bundle.code_object(arch).bytes);
            let readelf = toolchain.llvm_tool("llvm-readelf");
            let header = project
                .command(readelf)
                .args(["-h", "../a.co"])
                .run()
                .stdout;
            assert!(
                header.split([',', '\n']).any(|word| word.trim() == *arch),
                "{arch}: {header}"
            );
        }
        // This compares each entry's ID with the processor that its ELF header has in our table.
        let executable = build.executable();
        project
            .cargo_hip(&["verify", executable.to_str().unwrap()])
            .succeeded();
    }
}
