//! Link groups do no needless work, and repeat only so much.

use hip_tests::{Bundle, CodeObject, JobKind, Outcome, Project, Run, Toolchain, on_toolchains};

/// Clang 19's second optimisation would leave `guarded` with every hidden argument.
const LONE: &str = "
    static __attribute__((noinline)) __device__ int check(int x) { if (x < 0) abort(); return x + 1; }
    extern \"C\" __global__ void guarded(int* p) { if (p[1]) abort(); *p = check(*p); }
    extern \"C\" __global__ void mix(float* p, int n) {
      for (int i = 0; i < n; i++) for (int j = 0; j < 16; j++) p[i] += sinf(p[i * n + j]) / (j + n);
    }";

/// What follows its end is padding.
fn opcodes_of_mix(code: &CodeObject) -> Vec<String> {
    let instructions = code.disassembly().remove("mix").unwrap();
    let opcodes = instructions
        .iter()
        .map(|it| it.split(' ').next().unwrap().to_owned());
    opcodes.take_while(|it| it != "s_endpgm").collect()
}

on_toolchains!([rocm6, rocm7]: a_file_that_links_alone_has_the_kernels_of_a_build_without_rdc);
fn a_file_that_links_alone_has_the_kernels_of_a_build_without_rdc(toolchain: Toolchain) {
    let mut project = Project::new(toolchain).with_shared_cache();
    let arch = toolchain.arch();
    project.hip("kernels/a.hip", LONE).hip(
        "kernels/b.hip",
        "__global__ void other(int* p) { if (*p) abort(); *p = 7; }",
    );
    (toolchain.clang())
        .args([
            "-O3",
            "--cuda-device-only",
            &format!("--offload-arch={arch}"),
        ])
        .args(["-c", "kernels/a.hip", "-o", "alone"])
        .current_dir(project.root())
        .run();
    let alone = Bundle::new(toolchain, std::fs::read(project.path("alone")).unwrap());
    let alone = alone.code_object(arch);

    let build = project.env("HIP_BUILD_KEEP", "1").build();
    let program = build.record();
    assert_ne!(program.bundle_of("mix"), program.bundle_of("other"));
    let ours = program.bundles[program.bundle_of("mix")].code_object(arch);
    for kernel in ["guarded", "mix"] {
        assert_eq!(
            ours.descriptor(kernel),
            alone.descriptor(kernel),
            "{kernel}"
        );
    }
    assert_eq!(opcodes_of_mix(ours), opcodes_of_mix(alone));
    let mut gpu = program.probe(arch);
    assert_eq!([gpu.launch("guarded"), gpu.launch("other")], [1, 7]);

    assert!(skips_the_optimiser(&build));

    // Only the link knows that no other file calls this, with arguments of its own.
    let offering = project.hip(
        "kernels/a.hip",
        "__device__ int offered(int x) { return x; }\n__global__ void a() {}",
    );
    assert!(!skips_the_optimiser(
        &offering.remove("kernels/b.hip").build()
    ));

    // A link flag may be meant for the optimiser.
    project
        .hip("kernels/a.hip", "__global__ void a() {}")
        .build_script(r#"Build::new().dir("kernels").link_flag("--lto-O2").compile("kernels");"#);
    assert!(!skips_the_optimiser(&project.build()));
}

fn skips_the_optimiser(build: &Outcome) -> bool {
    let commands = build
        .out_dir("app")
        .join("hip-build/kernels/keep/commands.txt");
    let commands = std::fs::read_to_string(commands).unwrap();
    commands.contains("--lto-newpm-passes")
}

on_toolchains!([system, clang24]: hips_weak_functions_tie_no_files);
fn hips_weak_functions_tie_no_files(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    for name in ["a", "b"] {
        let body = "if (p[1]) abort(); assert(!p[2]); if (p[3]) free(malloc(p[3])); *p = 3;";
        project.hip(
            format!("kernels/{name}.hip"),
            &format!("#include <cassert>\n__global__ void {name}(int* p) {{ {body} }}"),
        );
    }
    let program = project.build().record();
    assert_ne!(program.bundle_of("a"), program.bundle_of("b"));
    let mut gpu = program.probe(toolchain.arch());
    assert_eq!(["a", "b"].map(|kernel| gpu.launch(kernel)), [3, 3]);
}

/// Kernels `k0`, `k1` and so on, which store `look_up(3)`.
fn over_one_function(count: usize, start: &str) -> Project {
    let project = Project::fixture(Toolchain::System, "light");
    project.remove("kernels");
    for index in 0..count {
        let kernel = format!("__global__ void k{index}(int* p) {{ *p = look_up(*p + 3); }}");
        project.hip(
            format!("kernels/k{index}.hip"),
            &format!("{start}\n{kernel}"),
        );
    }
    project
}

fn size_of_bundles(build: &Outcome) -> usize {
    build.record().bundles.iter().map(|it| it.bytes.len()).sum()
}

#[test]
fn a_large_table_is_not_repeated_in_every_group() {
    let function = "__device__ int look_up(int i) { static const int table[1 << 16] = {0, 0, 0, 42}; return table[i]; }";
    let in_a_file = over_one_function(5, "__device__ int look_up(int);");
    in_a_file.hip("kernels/table.hip", function);
    let in_a_header = over_one_function(5, &format!("inline {function}"));
    for mut project in [in_a_file, in_a_header] {
        let build = project.build();
        let split = size_of_bundles(&build);
        let explained = project.cargo_hip(&["explain"]);
        assert!(explained.stdout.contains("copied too often"), "{explained}");
        assert_eq!(build.record().probe("gfx90a").launch("k4"), 42);
        let whole = size_of_bundles(&project.env("HIP_BUILD_NO_GROUPS", "1").build());
        assert!(split <= 2 * whole && whole < 2 << 18, "{split} and {whole}");
    }
}

#[test]
fn a_helper_of_many_small_files_is_relinked_only_a_few_times() {
    let project = over_one_function(20, "__device__ int look_up(int);");
    project.hip(
        "kernels/helper.hip",
        "__device__ int look_up(int i) { return i + 1; }",
    );
    project.build();
    let build = project.replace("kernels/helper.hip", "+ 1", "+ 2").build();
    assert_eq!(build.jobs(JobKind::Link).len(), 5);
    assert_eq!(build.record().probe("gfx90a").launch("k19"), 5);
}
