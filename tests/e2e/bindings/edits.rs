//! What an edit of a kernel does to the Rust code that launches it.

use hip_tests::{JobKind, Project, Toolchain};

use super::{main_with, project, script};

#[test]
fn only_a_new_signature_changes_the_bindings_and_stale_calls_then_fail() {
    let mut project = project(
        Toolchain::System,
        "struct Pair { int a, b; };
        static __device__ int offset = 1;
        template <class T> struct Cell { T value; };
        inline __device__ int step = 0;
        __global__ void pass_on(Cell<int>* cell) {  }
        __global__ void add(Pair pair, int* out) { *out = pair.a + pair.b; }",
    );
    project.unset("HIP_BUILD_CACHE");
    project.hip("kernels/b.hip", "__global__ void other() {}");
    project.hip("kernels/c.hip", "__device__ int helper() { return 1; }");
    let call = "let mut out = Buffer::zeroed(1)?;
        kernels::add(one, kernels::Pair { a: 2, b: 3 }, &mut out)?;
        print!(\"{:?}\", out.to_vec()?);";
    let first = project.write("src/main.rs", main_with(call)).build();
    assert_eq!(first.simulate().stdout, "[5]");
    let path = first.out_dir("app").join("kernels.bindings.rs");
    let written = path.metadata().unwrap().modified().unwrap();

    project.replace(
        "kernels/a.hip",
        "{ *out = pair.a +",
        "{\n\n*out = offset++ + pair.a *",
    );
    project.replace("kernels/a.hip", "{  }", "{ cell->value = ++step; }");
    let edited = project.build();
    assert_eq!(edited.simulate().stdout, "[7]");
    assert_eq!(path.metadata().unwrap().modified().unwrap(), written);
    assert_eq!(
        edited.jobs(JobKind::Signatures),
        ["kernels/a.hip", "kernels/a.hip gfx90a"]
    );

    for (old, new, complaint) in [
        ("int* out", "float* out", "the kernel takes a `f32*`"),
        ("int a, b;", "int a, b, c;", "missing field `c`"),
    ] {
        let typed = call.replace("zeroed", "<i32>::zeroed");
        project.write("src/main.rs", main_with(&typed));
        let failed = project.replace("kernels/a.hip", old, new).build_error();
        assert!(failed.to_string().contains(complaint), "{}", *failed);
    }
}

#[test]
fn mistakes_in_the_script_name_their_remedy() {
    let plain = Project::new(Toolchain::System);
    script(plain.hip("kernels/a.hip", ""), "");
    plain
        .build_error()
        .assert_says(&[r#"features = ["bindings"]"#]);

    let code = "template <int N> __global__ void fill(int* p) { *p = N; }\n__host__ __device__ void plain() {}";
    let project = project(Toolchain::System, code);
    project.hip("kernels/b.hip", "__global__ void taken() {}");
    for (calls, phrase) in [
        (
            r#"("a", "fill<1>").bindings(false)"#,
            "call `bindings(true)` too",
        ),
        (r#"("a b", "fill<1>")"#, "use letters, digits and `_`"),
        (
            r#"("a", "fill<1>").instantiate("a", "fill<2>")"#,
            "repeats a name",
        ),
        (r#"("a", "fill<1>); int x = (1")"#, "does not name a kernel"),
        (r#"("a", "fill<1>\n#error")"#, "does not name a kernel"),
        (r#"("a", "flil<1>")"#, "no source seems to define `flil`"),
        (
            r#"("a", "fill<float>")"#,
            "check the name and the arguments",
        ),
        (r#"("taken", "fill<1>")"#, "`kernels/b.hip` defines already"),
        (
            r#"("a", "plain")"#,
            "no kernel that `kernels/a.hip` defines",
        ),
    ] {
        script(&project, &format!(".instantiate{calls}"));
        project.build_error().assert_says(&[phrase]);
    }
}
