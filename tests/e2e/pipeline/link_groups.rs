//! Link groups must not change what a program does.

use hip_tests::{
    Project, Recording, Toolchain, assert_same_instructions, on_toolchains, pointer_in,
    whole_program,
};

/// One way for two kernels in different files to reach the same state.
struct Sharing {
    /// The state's plain name.
    state: &'static str,
    /// What both files have in common, as if from a header.
    common: &'static str,
    /// How the kernels reach the state.
    expression: &'static str,
    /// Further files.
    others: &'static [&'static str],
    /// What the first kernel computes, and then the second.
    values: [u32; 2],
}

const SHARINGS: &[Sharing] = &[
    Sharing {
        state: "behind_two_calls",
        common: "__device__ int outer();",
        expression: "outer()",
        others: &[
            "__device__ int inner(); __device__ int outer() { return inner() + 1; }",
            "__device__ int behind_two_calls; __device__ int inner() { return behind_two_calls++; }",
        ],
        values: [1, 2],
    },
    Sharing {
        state: "file_static",
        common: "__device__ int next_id();",
        expression: "next_id()",
        others: &[
            "static __device__ int file_static; __device__ int next_id() { return file_static++; }",
        ],
        values: [0, 1],
    },
    Sharing {
        state: "ticket()::local",
        common: "__device__ int ticket();",
        expression: "ticket()",
        others: &["__device__ int ticket() { static int local; return local++; }"],
        values: [0, 1],
    },
    Sharing {
        state: "in_header()::local",
        common: "inline __device__ int in_header() { static int local; return local++; }",
        expression: "in_header()",
        others: &[],
        values: [0, 1],
    },
    Sharing {
        state: "inline_variable",
        common: "inline __device__ int inline_variable;",
        expression: "inline_variable++",
        others: &[],
        values: [0, 1],
    },
    Sharing {
        state: "variable_template<int>",
        common: "template <class T> __device__ T variable_template;",
        expression: "variable_template<int>++",
        others: &[],
        values: [0, 1],
    },
    Sharing {
        state: "inline_constant",
        common: "inline __constant__ int inline_constant[2] = {7, 8};",
        expression: "inline_constant[*p]",
        others: &[],
        values: [7, 7],
    },
    Sharing {
        state: "weak_variable",
        common: "__attribute__((weak)) __device__ int weak_variable;",
        expression: "weak_variable++",
        others: &[],
        values: [0, 1],
    },
    // Nothing writes it, but two copies would have two addresses.
    Sharing {
        state: "sentinel()::mark",
        common: "__device__ const int* sentinel();",
        expression: "(*(const int**)(p + 2) = sentinel(), *sentinel())",
        others: &["__device__ const int* sentinel() { static const int mark = 5; return &mark; }"],
        values: [5, 5],
    },
    // Only the initialiser of a constant mentions it.
    Sharing {
        state: "pointed_at",
        common: "inline __device__ int pointed_at[2];
                 static __device__ int* const pointers[] = {pointed_at, pointed_at + 1};",
        expression: "++*pointers[*p]",
        others: &[],
        values: [1, 2],
    },
];

fn constants_of(program: &Recording, kernel: &str) -> String {
    let code = program.bundles[program.bundle_of(kernel)].code_object("gfx90a");
    code.disassembly().into_values().flatten().collect()
}

on_toolchains!(amd: shared_state_exists_once_however_it_is_spelled);
fn shared_state_exists_once_however_it_is_spelled(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    for (case, sharing) in SHARINGS.iter().enumerate() {
        let Sharing {
            common, expression, ..
        } = sharing;
        for side in ["a", "b"] {
            let code =
                format!("{common}\n__global__ void {side}{case}(int* p) {{ *p = {expression}; }}");
            project.hip(format!("kernels/{case}/{side}.hip"), &code);
        }
        for (number, code) in sharing.others.iter().enumerate() {
            project.hip(format!("kernels/{case}/{number}.hip"), code);
        }
    }
    let program = project.build().record();
    program.assert_complete(&["gfx90a"]);
    for (case, Sharing { state, .. }) in SHARINGS.iter().enumerate() {
        assert_eq!(program.copies_of(state, "gfx90a"), 1, "copies of `{state}`");
        let bundle = |side| program.bundle_of(&format!("{side}{case}"));
        assert_eq!(bundle("a"), bundle("b"), "the users of `{state}`");
    }
    assert_eq!(
        program.bundles.len(),
        SHARINGS.len(),
        "unrelated files were merged"
    );

    // Runtime 5.2 aborts as both files register `weak_variable`, also in a program of clang's own.
    if toolchain == Toolchain::System {
        return;
    }
    let mut gpu = program.probe("gfx90a");
    for (case, Sharing { state, values, .. }) in SHARINGS.iter().enumerate() {
        let [a, b] = ["a", "b"].map(|side| gpu.launch_on(&format!("{side}{case}"), [0; 4], 0));
        assert_eq!([a[0], b[0]], *values, "the values from `{state}`");
        assert_eq!(a[2..], b[2..], "the addresses of `{state}`");
    }
}

on_toolchains!(registrations: the_host_reaches_the_copy_that_kernels_use);
fn the_host_reaches_the_copy_that_kernels_use(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    let common = "inline __device__ int setting;
                  template <class T> __global__ void count(T* p) { static T calls; *p = calls++; }";
    let host_only =
        "void set(int x) { (void)hipMemcpyToSymbol(HIP_SYMBOL(setting), &x, sizeof x); }";
    let launcher = "static __attribute__((used)) void go() { count<int><<<1, 1>>>(nullptr); }";
    let reader = "__global__ void get(int* p) { *p = setting; }";
    for (name, code) in [
        ("a", host_only),
        ("b", reader),
        ("c", launcher),
        ("d", launcher),
    ] {
        project.hip(format!("kernels/{name}.hip"), &format!("{common}\n{code}"));
    }
    project.hip("kernels/e.hip", "__device__ int only_a_variable = 3;");
    let program = project.build().record();
    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.copies_of("setting", "gfx90a"), 1);
    assert_eq!(program.copies_of("only_a_variable", "gfx90a"), 1);
    let bundles = program.bundles.iter();
    let definitions = bundles.flat_map(|bundle| bundle.code_objects[0].definitions());
    assert_eq!(
        definitions.filter(|name| name.ends_with("::calls")).count(),
        1
    );

    let mut gpu = program.probe("gfx90a");
    gpu.write("setting", 41);
    assert_eq!(gpu.launch("get"), 41);
    assert_eq!(gpu.read("only_a_variable"), 3);
    assert_eq!([(); 2].map(|()| gpu.launch("count<int>")), [0, 1]);
}

on_toolchains!(amd: a_shared_memory_variable_can_be_defined_in_another_file);
fn a_shared_memory_variable_can_be_defined_in_another_file(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    project.hip("kernels/a.hip", "__shared__ int tile[64];");
    project.hip(
        "kernels/b.hip",
        "extern __shared__ int tile[64];
         __global__ void b(int* p) { tile[p[0]] = 1; __syncthreads(); *p = tile[p[1]]; }",
    );
    let reference = whole_program(
        &project,
        &["kernels/a.hip", "kernels/b.hip"],
        &[],
        &["gfx90a"],
    );
    let program = project.build().record();
    assert_same_instructions(&program, &reference, "gfx90a");
    let last_element = [63, 63, 0, 0];
    assert_eq!(
        program.probe("gfx90a").launch_on("b", last_element, 0)[0],
        1
    );
}

#[test]
fn state_that_one_arch_shares_merges_the_files() {
    let mut project = Project::new(Toolchain::System).with_shared_cache();
    project.env("HIP_ARCHS", "gfx90a gfx1030");
    for name in ["a", "b"] {
        let code = format!(
            "inline __device__ int bump() {{ static int n; return n++; }}
             __device__ int only_on_cdna();
             __global__ void {name}(int* p) {{
             #ifdef __gfx1030__
               *p = bump();
             #else
               *p = only_on_cdna();
             #endif
             }}"
        );
        project.hip(format!("kernels/{name}.hip"), &code);
    }
    project.hip(
        "kernels/c.hip",
        "#ifndef __gfx1030__\n__device__ int only_on_cdna() { return 1; }\n#endif",
    );
    let program = project.build().record();
    program.assert_complete(&["gfx90a", "gfx1030"]);
    assert_eq!(program.copies_of("bump()::n", "gfx1030"), 1);
    for (arch, values) in [("gfx1030", [0, 1, 2]), ("gfx90a", [1; 3])] {
        let mut gpu = program.probe(arch);
        assert_eq!(["a", "b", "a"].map(|kernel| gpu.launch(kernel)), values);
    }
}

on_toolchains!(amd: weak_symbols_resolve_as_in_one_link);
fn weak_symbols_resolve_as_in_one_link(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    let weak = "__attribute__((weak)) __device__ int";
    let files = [
        format!(
            "{weak} hook() {{ return 0x1badbad1; }} __global__ void beside(int* p) {{ *p = hook(); }}"
        ),
        "__device__ int hook(); __global__ void apart(int* p) { *p = hook(); }".into(),
        "__device__ int hook() { return 0x600d600d; }".into(),
        // Among weak definitions the first file's wins.
        format!("{weak} tie() {{ return 0x600d600d; }}"),
        format!(
            "{weak} tie() {{ return 0x1badbad1; }} __global__ void tied(int* p) {{ *p = tie(); }}"
        ),
        format!("{weak} maybe(); __global__ void optional(int* p) {{ *p = maybe(); }}"),
        "__device__ int maybe() { return 0x600d600d; }".into(),
    ];
    for (number, code) in files.iter().enumerate() {
        project.hip(format!("kernels/{number}.hip"), code);
    }
    let program = project.build().record();
    let mut gpu = program.probe("gfx90a");
    for kernel in ["beside", "apart", "tied", "optional"] {
        let code = constants_of(&program, kernel);
        assert!(
            code.contains("0x600d600d") && !code.contains("0x1badbad1"),
            "{kernel}: {code}"
        );
        assert_eq!(gpu.launch(kernel), 0x600d_600d, "{kernel}");
    }
}

/// A kernel's register and stack budget covers only the indirect callees in its own code object,
/// and a function that is copied has two addresses.
#[test]
fn function_pointers_keep_callers_and_callees_together() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    let caller = "__global__ void call(int* p, int (*f)(int)) { *p = f(*p); }";
    let publish = "__global__ void publish(void** out)";
    let sources = [
        // Through a variable that the host reads and passes to the other kernel.
        format!(
            "__device__ int f(int x) {{ return x + 1; }} __device__ int (*pointer)(int) = f; {publish} {{}}"
        ),
        format!(
            "static __device__ int f(int x) {{ return x + 1; }} {publish} {{ *out = (void*)f; }}"
        ),
        format!(
            "template <int N> __device__ int f(int x) {{ return x + N; }} {publish} {{ *out = (void*)f<1>; }}"
        ),
        format!("{publish} {{ int (*f)(int) = [](int x) {{ return x + 1; }}; *out = (void*)f; }}"),
        format!("__device__ int elsewhere(int); {publish} {{ *out = (void*)elsewhere; }}"),
    ];
    project.hip("kernels/call.hip", caller);
    project.hip(
        "kernels/pure.hip",
        "__device__ int elsewhere(int x) { return x + 1; }",
    );
    project.hip("kernels/unrelated.hip", "__global__ void unrelated() {}");
    for source in sources {
        let program = project.hip("kernels/publish.hip", &source).build().record();
        assert_eq!(
            program.bundle_of("call"),
            program.bundle_of("publish"),
            "{source}"
        );
        assert_ne!(
            program.bundle_of("call"),
            program.bundle_of("unrelated"),
            "{source}"
        );
        let mut gpu = program.probe("gfx90a");
        let function = match source.contains("(*pointer)") {
            true => gpu.read_pointer("pointer"),
            false => pointer_in(&gpu.launch_on("publish", [0; 4], 0)),
        };
        assert_eq!(gpu.launch_on("call", [41; 4], function)[0], 42, "{source}");
    }

    // Nothing calls it, but the host may compare the two addresses.
    let compare = "__device__ int elsewhere(int); __global__ void call(void** out) { *out = (void*)elsewhere; }";
    let program = project.hip("kernels/call.hip", compare).build().record();
    assert_eq!(program.copies_of("elsewhere", "gfx90a"), 1);
    let mut gpu = program.probe("gfx90a");
    let [one, other] = ["call", "publish"].map(|k| pointer_in(&gpu.launch_on(k, [0; 4], 0)));
    assert!(one == other && one != 0, "{one:#x} and {other:#x}");
}

on_toolchains!(amd: a_device_constructor_runs_once_where_its_variable_lives);
fn a_device_constructor_runs_once_where_its_variable_lives(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    project.env("HIPFLAGS", "-fgpu-allow-device-init");
    project.hip(
        "kernels/a.hip",
        "__device__ int ready; __global__ void a(int* p) { *p = ready; }",
    );

    project.hip(
        "kernels/setup.hip",
        "extern __device__ int ready;
         #if __clang_major__ < 22 // It refuses the first form, and clang 15 crashes on the second.
         __attribute__((constructor)) __device__ void set_up() { ready = 0x600d600d; }
         #else
         struct SetUp { __device__ SetUp() { ready = 0x600d600d; } };
         static __device__ SetUp set_up;
         #endif",
    );
    let program = project.build().record();
    assert_eq!(program.copies_of("ready", "gfx90a"), 1);
    assert!(constants_of(&program, "a").contains("0x600d600d"));
    let bundles = program
        .bundles
        .iter()
        .map(|bundle| bundle.code_objects[0].disassembly());
    let setters = bundles.filter(|code| {
        code.values()
            .flatten()
            .any(|line| line.contains("0x600d600d"))
    });
    assert_eq!(setters.count(), 1);
    // Clang 22 lists the constructor as a kernel but does not export it, so the runtime refuses
    // the code object, also from clang's own link.
    if toolchain != Toolchain::Rocm7 {
        assert_eq!(program.probe("gfx90a").launch("a"), 0x600d_600d);
    }
}
