//! What libraries have in common decides whether they link, and how many instances a variable has.

use hip_tests::{Linker, Project, Toolchain, on_toolchains};

use super::diamond::{add_crate, add_library, depend_on};

const BLEND: &str = "__device__ int blend(int a, int b) { return (a + b) / 2; }";

/// `left` and `right` use the device library `base`, whose header declares `blend`.
fn siblings(toolchain: Toolchain, header: &str, base: &str, call: &str) -> Project {
    let project = Project::new(toolchain).with_shared_cache();
    let header = format!("__device__ int blend(int, int);\n{header}");
    add_library(&project, "base", &[], &header, &format!("{BLEND}\n{base}"));
    for name in ["left", "right"] {
        add_crate(&project, name, &["base"], call);
    }
    depend_on(&project, &["left", "right"]);
    project.build_script("");
    project
}

/// Writes the source of a sibling, in which `NAME` stands for its name.
fn write(project: &Project, name: &str, code: &str) {
    let code = format!("#include <base.h>\n{}\n", code.replace("NAME", name));
    project.write(format!("{name}/device/{name}.hip"), code);
}

fn write_both(project: &Project, code: &str) {
    write(project, "left", code);
    write(project, "right", code);
}

on_toolchains!([rocm6]: a_pure_function_is_shared_whatever_else_its_file_holds);
fn a_pure_function_is_shared_whatever_else_its_file_holds(toolchain: Toolchain) {
    let counter = "__device__ int hits; __device__ int count() { return ++hits; }
                   __global__ void own(int* p) { *p = count(); }";
    let header = "__device__ int count(); inline __device__ const int steps[] = {2, 4};";
    let mut project = siblings(toolchain, header, counter, "compile_device_library");
    write_both(
        &project,
        "__global__ void NAME(int* p) { *p = blend(10, steps[*p]); }",
    );
    for device_debug in ["1", "0"] {
        let build = project.env("HIP_BUILD_DEVICE_DEBUG", device_debug).build();
        let mut gpu = build.record().probe("gfx90a");
        assert_eq!(["left", "right", "own"].map(|k| gpu.launch(k)), [6, 6, 1]);
        assert_eq!(gpu.read("hits"), 1);
    }

    write(
        &project,
        "right",
        "__global__ void NAME(int* p) { *p = count(); }",
    );
    let mut gpu = project.build().record().probe("gfx90a");
    assert_eq!(["left", "right", "own"].map(|k| gpu.launch(k)), [6, 1, 2]);
    assert_eq!(gpu.read("hits"), 2);
}

const MEASURE: &str = "__device__ int calls;
    __global__ void measure(int* p, int (*f)(int)) { *p = f(*p) + ++calls; }";

on_toolchains!([system]: unrelated_function_pointers_do_not_clash);
fn unrelated_function_pointers_do_not_clash(toolchain: Toolchain) {
    let mut project = siblings(toolchain, "", "", "compile");
    project.hip("base/device/measure.hip", MEASURE);
    write_both(
        &project,
        "static __device__ int step(int x) { return x + 4; }
         __global__ void NAME(int* p) { int (*volatile f)(int) = step; *p = blend(f(*p), 10); }
         __global__ void publish_NAME(void** out) { *out = (void*)step; }",
    );
    let check = |build: hip_tests::Outcome| {
        let program = build.record();
        program.assert_complete(&["gfx90a"]);
        let mut gpu = program.probe("gfx90a");
        assert_eq!(["left", "right"].map(|kernel| gpu.launch(kernel)), [7, 7]);
        let neighbour = ["publish_left", "publish_right"]
            .into_iter()
            .find(|kernel| program.bundle_of(kernel) == program.bundle_of("measure"));
        let step = hip_tests::pointer_in(&gpu.launch_on(neighbour.unwrap(), [0; 4], 0));
        assert_eq!(gpu.launch_on("measure", [10; 4], step)[0], 15);
        assert_eq!(gpu.read("calls"), 1);
    };
    Linker::ALL
        .into_iter()
        .for_each(|linker| check(project.build_with_linker(linker)));
    check(project.env("HIP_BUILD_DEVICE_DEBUG", "1").build());
}

#[test]
fn pointers_that_only_a_librarys_kernel_can_call_have_to_be_in_its_link() {
    let project = siblings(Toolchain::System, "", "", "compile");
    project.hip("base/device/measure.hip", MEASURE);
    write_both(
        &project,
        "static __device__ int step(int x) { return x + 4; }
         __global__ void NAME(void** out) { *out = (void*)step; }",
    );
    project
        .build_error()
        .assert_says(&["two libraries", "measure.hip"]);
}

on_toolchains!([system, rocm7]: a_variable_is_a_librarys_only_if_its_header_declares_it);
fn a_variable_is_a_librarys_only_if_its_header_declares_it(toolchain: Toolchain) {
    let header = "// The weights.\ntemplate <class T> __device__ T total;";
    let project = siblings(toolchain, header, "", "compile");
    let own = "inline __device__ int weights = 2;
               __global__ void NAME(int* p) { *p = blend(10, weights += 2) + total<TYPE>++; }";
    write(&project, "left", &own.replace("TYPE", "int"));
    write(&project, "right", &own.replace("TYPE", "short"));
    let mut gpu = project.build().record().probe("gfx90a");
    assert_eq!(["left", "left", "right"].map(|k| gpu.launch(k)), [7, 9, 7]);
    drop(gpu);

    write(&project, "right", &own.replace("TYPE", "int"));
    project.build_error().assert_says(&["`total` of base"]);
    project.replace("right/build.rs", ".compile(", ".compile_module(");
    project
        .build_error()
        .assert_says(&["`total` of base", "a module cannot share it"]);
    write(&project, "right", &own.replace("total<TYPE>++", "0"));
    let module = std::fs::read(&project.build().report_of("right").output).unwrap();
    let mut gpu = hip_tests::Probe::of_module(toolchain, "gfx90a", &module);
    assert_eq!(gpu.launch("_Z5rightPi"), 7);
}

/// Sets each kind of variable from the host, and reads it back through a template kernel.
const INSTANCES: &str = r#"
inline __device__ int setting;
template <class T> __constant__ T scale;
__attribute__((weak)) __device__ int offset;
template <class T> __global__ void get(T* p) { static T calls; *p = setting * scale<T> + offset + ++calls; }
struct Setter {
  virtual ~Setter() {}
  virtual void set(int value) { (void)hipMemcpyToSymbol(HIP_SYMBOL(setting), &value, sizeof value); }
};
inline int& host_calls() { static int count; return count; }
inline int fetch() {
  int* out;
  (void)hipHostMalloc(&out, sizeof *out);
  get<<<1, 1>>>(out);
  (void)hipDeviceSynchronize();
  return *out;
}
extern "C" int SET(int value) {
  Setter setter, *volatile pointer = &setter;
  pointer->set(value);
  (void)hipMemcpyToSymbol(HIP_SYMBOL(scale<int>), &value, sizeof value);
  (void)hipMemcpyToSymbol(HIP_SYMBOL(offset), &value, sizeof value);
  return ++host_calls();
}
extern "C" int READ() { return fetch(); }
"#;

on_toolchains!([system, rocm7_new_driver]: each_library_has_its_own_inline_variables);
fn each_library_has_its_own_inline_variables(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    let compile = |name: &str| {
        format!(
            r#"Build::new().dir("kernels").define("SET", "set_{name}").define("READ", "read_{name}")
               .compile("kernels_{name}");"#
        )
    };
    project
        .build_script(&(compile("a") + &compile("b")))
        .manifest("[dependencies]\nother.path = 'other'")
        .member("other", "", &compile("c"))
        .hip("kernels/a.hip", INSTANCES)
        .hip("other/kernels/a.hip", INSTANCES)
        .write(
            "src/main.rs",
            r#"use other as _;
            unsafe extern "C" {
                safe fn set_a(value: i32) -> i32; safe fn read_a() -> i32;
                safe fn set_b(value: i32) -> i32; safe fn read_b() -> i32;
                safe fn set_c(value: i32) -> i32; safe fn read_c() -> i32;
            }
            fn main() {
                print!("{:?}", [set_a(10), set_b(20), set_c(30), read_a(), read_b(), read_c(), read_b()]);
            }"#,
        );
    for linker in Linker::ALL {
        let printed = project.build_with_linker(linker).simulate().stdout;
        assert_eq!(printed, "[1, 2, 3, 111, 421, 931, 422]", "{linker:?}");
    }
}

#[test]
fn two_instances_of_a_variable_cannot_share_one_guard() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    let compile = |name: &str| format!(r#"Build::new().dir("kernels").compile("kernels_{name}");"#);
    project.build_script(&compile("a")).hip(
        "kernels/a.hip",
        "inline __device__ int table;
         inline void upload(int value) {
           static bool done;
           if (!done) done = hipMemcpyToSymbol(table, &value, sizeof value) == hipSuccess;
         }
         static __attribute__((used)) void prepare() { upload(7); }
         static __global__ __attribute__((used)) void k(int* p) { *p = table; }",
    );
    project.build();
    project.build_script(&(compile("a") + &compile("b")));
    (project.build_error()).assert_says(&["each have their own device variable `table`"]);
}

#[test]
fn assembly_can_name_a_librarys_variable() {
    let project = siblings(Toolchain::System, "", "__device__ int hits = 5;", "compile");
    write(
        &project,
        "right",
        "__global__ void NAME(int* p) { *p = blend(2, 4); }",
    );
    // Without the call, no symbol table shows that the library is needed at all.
    for value in ["value", "blend(value, value)"] {
        let read = format!(
            r#"__global__ void NAME(int* out) {{
                 int value;
                 asm volatile("s_getpc_b64 s[20:21]\n s_add_u32 s20, s20, hits@rel32@lo+4\n"
                              "s_addc_u32 s21, s21, hits@rel32@hi+12\n s_load_dword %0, s[20:21], 0\n"
                              "s_waitcnt 0" : "=s"(value) : : "s20", "s21", "scc");
                 *out = {value};
               }}"#
        );
        write(&project, "left", &read);
        let mut gpu = project.build().record().probe("gfx90a");
        gpu.write("hits", 41);
        assert_eq!([gpu.launch("left"), gpu.launch("right")], [41, 3]);
    }
}

// Runtime 5.2 aborts when two files register one variable, also in a program of clang's own.
on_toolchains!([rocm6]: a_library_and_its_user_share_what_its_header_defines);
fn a_library_and_its_user_share_what_its_header_defines(toolchain: Toolchain) {
    let header = "inline __device__ int setting;
        template <class T> __global__ void add(T* p) { static T calls; *p += setting + ++calls; }
        void add_in_base(int* p);";
    let project = Project::new(toolchain).with_shared_cache();
    let in_base = "void add_in_base(int* p) {
          int value = 10;
          (void)hipMemcpyToSymbol(HIP_SYMBOL(setting), &value, sizeof value);
          add<<<1, 1>>>(p);
        }";
    add_library(&project, "base", &[], header, in_base);
    depend_on(&project, &["base"]);
    let main = r#"use base as _;
                  unsafe extern "C" { safe fn run() -> i32; }
                  fn main() { print!("{}", run()); }"#;
    project.write("src/main.rs", main).write(
        "kernels/a.hip",
        r#"#include <base.h>
           extern "C" int run() {
             int *sum, value;
             (void)hipHostMalloc(&sum, sizeof *sum);
             *sum = 0;
             add_in_base(sum);
             add<<<1, 1>>>(sum);
             (void)hipMemcpyFromSymbol(&value, HIP_SYMBOL(setting), sizeof value);
             return *sum + 100 * value;
           }"#,
    );
    assert_eq!(project.build().simulate().stdout, "1023");
}
