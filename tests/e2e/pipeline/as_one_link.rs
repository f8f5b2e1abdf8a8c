//! Symbols resolve as in clang's one link of the whole program, also where no symbol table shows
//! what a file needs. Each program computes its result on the simulated GPU.

use hip_tests::{Outcome, Project, Toolchain, on_toolchains};

use crate::linking::diamond::{add_crate, add_library};

const MAIN: &str = r#"
unsafe extern "C" {
    safe fn compute(results: &mut [i32; 8]);
}
fn main() {
    let mut results = [0; 8];
    compute(&mut results);
    println!("{results:?}");
}"#;

/// Runs the statements with `out`, eight integers that the GPU can write.
fn launcher(statements: &str) -> String {
    format!(
        r#"extern "C" void compute(int* results) {{
             int* out;
             (void)hipHostMalloc(&out, 8 * sizeof(int));
             for (int i = 0; i < 8; ++i) out[i] = 0;
             {statements}
             (void)hipDeviceSynchronize();
             for (int i = 0; i < 8; ++i) results[i] = out[i];
           }}"#
    )
}

fn project_of(toolchain: Toolchain, files: &[(&str, &str)]) -> Project {
    let project = Project::new(toolchain).with_shared_cache();
    project.write("src/main.rs", MAIN);
    for (name, code) in files {
        project.hip(format!("kernels/{name}.hip"), code);
    }
    project
}

fn causes(build: &Outcome) -> Vec<&str> {
    let merges = build.report().groups.iter().flat_map(|group| &group.merges);
    let mut causes: Vec<&str> = merges.map(|merge| merge.cause.as_str()).collect();
    causes.sort();
    causes.dedup();
    causes
}

on_toolchains!(drivers: groups_have_what_their_code_reaches);
fn groups_have_what_their_code_reaches(toolchain: Toolchain) {
    const FILL: &str = "template <class T> __global__ void fill(T* out) { out[2] = 9; }";
    let hook = |value: i32, kernel: &str| {
        format!(
            "extern \"C\" __attribute__((weak)) __device__ int __hook() {{ return {value}; }}
             __global__ void {kernel}(int* out) {{ out[1] = __hook(); }}"
        )
    };
    let launches = launcher("reverse<<<1, 64>>>(out); second<<<1, 1>>>(out); fill<<<1, 1>>>(out);");
    let host_only = format!(
        "{FILL} __global__ void reverse(int*); __global__ void second(int*);
         #ifndef __HIP_DEVICE_COMPILE__\n{launches}\n#endif"
    );
    let reverse = "extern __shared__ int tile[];
        __global__ void reverse(int* out) {
          tile[threadIdx.x] = threadIdx.x;
          __syncthreads();
          if (threadIdx.x == 0) out[0] = tile[63 - out[7]];
        }";
    let instance = format!("{FILL} template __global__ void fill<int>(int*);");
    let files = [
        ("a_launch", host_only.as_str()),
        ("first", &hook(7, "first")),
        ("instance", &instance),
        ("reverse", reverse),
        ("second", &hook(-3, "second")),
        ("tile", "__shared__ int tile[64];"),
    ];
    let project = project_of(toolchain, &files);
    let build = project.build();
    assert_eq!(build.simulate().stdout, "[63, 7, 9, 0, 0, 0, 0, 0]\n");
    assert_eq!(build.report().groups.len(), 3);
    assert!(causes(&build).contains(&"kernel or variable that only host code names"));
}

on_toolchains!([system, rocm7]: what_cannot_be_split_links_whole);
fn what_cannot_be_split_links_whole(toolchain: Toolchain) {
    let by_assembly = format!(
        r#"__global__ void read(int* out) {{
             int value;
             asm volatile("s_getpc_b64 s[20:21]\n s_add_u32 s20, s20, counter@rel32@lo+4\n"
                          "s_addc_u32 s21, s21, counter@rel32@hi+12\n s_load_dword %0, s[20:21], 0\n"
                          "s_waitcnt 0" : "=s"(value) : : "s20", "s21", "scc");
             *out = value;
           }} {}"#,
        launcher("read<<<1, 1>>>(out);")
    );
    let counter = "__device__ int counter = 5; __global__ void bump() { ++counter; }";
    let project = project_of(toolchain, &[("a", counter), ("b", &by_assembly)]);
    let build = project.build();
    assert_eq!(build.simulate().stdout, "[5, 0, 0, 0, 0, 0, 0, 0]\n");
    assert_eq!(causes(&build), ["smaller groups did not link"]);
    let fallback = &build.report().fallbacks[0];
    assert_eq!(
        fallback.kind,
        hip_toolchain::report::FallbackKind::GroupDidNotLink
    );
    assert!(fallback.detail.contains("undefined"), "{fallback:?}");

    // This group would link alone, and count only its own row.
    let row = |name: &str| {
        format!(r#"__attribute__((used, section("rows"))) __device__ int {name} = 1;"#)
    };
    let count = format!(
        "{} extern __device__ int __start_rows[], __stop_rows[];
         __global__ void count(int* out) {{ *out = __stop_rows - __start_rows; }} {}",
        row("second"),
        launcher("count<<<1, 1>>>(out);")
    );
    project
        .hip("kernels/a.hip", &row("first"))
        .hip("kernels/b.hip", &count);
    let build = project.build();
    assert_eq!(build.simulate().stdout, "[2, 0, 0, 0, 0, 0, 0, 0]\n");
    assert_eq!(causes(&build), ["start or end of a section"]);
}

#[test]
fn unoptimised_crates_can_share_a_pure_function() {
    let mut project = Project::new(Toolchain::System).with_shared_cache();
    let blend = "__device__ int blend(int a, int b) { return (a + b) / 2; }";
    add_library(
        &project,
        "base",
        &[],
        "__device__ int blend(int, int);",
        blend,
    );
    project.hip(
        "base/device/own.hip",
        "__global__ void own(int* p) { *p = 1; }",
    );
    for (slot, name) in ["left", "right"].into_iter().enumerate() {
        add_crate(&project, name, &["base"], "compile");
        let body = format!("out[{slot}] = blend(10, {});", 2 * slot);
        let code = format!("#include <base.h>\n__global__ void {name}(int* out) {{ {body} }}");
        project.hip(format!("{name}/device/{name}.hip"), &code);
    }
    let launches = launcher("left<<<1, 1>>>(out); right<<<1, 1>>>(out);");
    project
        .env("HIPFLAGS", "-O0")
        .manifest("[dependencies]\nleft.path = 'left'\nright.path = 'right'")
        .write(
            "src/main.rs",
            format!("use left as _; use right as _;{MAIN}"),
        )
        .hip(
            "kernels/launch.hip",
            &format!(
                "#ifndef __HIP_DEVICE_COMPILE__
                 __global__ void left(int*); __global__ void right(int*); {launches}
                 #endif"
            ),
        );
    assert_eq!(
        project.build().simulate().stdout,
        "[5, 6, 0, 0, 0, 0, 0, 0]\n"
    );
}
