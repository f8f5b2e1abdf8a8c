//! The judges must accept what clang builds, and must be able to say no.

use std::panic::{AssertUnwindSafe, catch_unwind};

use hip_tests::{
    Event, Kind, Linker, Project, Toolchain, assert_same_instructions, on_toolchains, whole_program,
};

const SOURCE: &str = r#"
__device__ int counter;
__managed__ int shared_with_host;
template <class T> __global__ void add(T* p) { *p = *p OPERATOR counter++ + shared_with_host; }
int main() { add<int><<<1, 1>>>(nullptr); }
void later() { add<float><<<1, 1>>>(nullptr); }
"#;

fn fails(check: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(check)).is_err()
}

on_toolchains!(drivers: the_judges_tell_right_from_wrong);
fn the_judges_tell_right_from_wrong(toolchain: Toolchain) {
    let project = Project::bare(toolchain, "by-hand");
    project.hip("a.hip", SOURCE);
    let build = |flag| whole_program(&project, &["a.hip"], &[flag], &["gfx90a:xnack-"]);
    let mut program = build("-DOPERATOR=+");

    program.assert_complete(&["gfx90a:xnack-"]);
    assert_eq!(program.kernels(), ["add<float>", "add<int>"]);
    assert_eq!(program.names(Kind::Variable), ["counter"]);
    assert_eq!(program.names(Kind::Managed), ["shared_with_host"]);
    assert_eq!(program.launches()[0].symbol, "_Z3addIiEvPT_");
    assert_eq!(program.events.last(), Some(&Event::Unregister(0)));
    for (name, copies) in [
        ("counter", 1),
        ("shared_with_host", 1),
        ("add<int>", 1),
        ("x", 0),
    ] {
        assert_eq!(program.copies_of(name, "gfx90a:xnack-"), copies, "{name}");
    }

    let lookup = |gpu| program.bundles[0].comgr_lookup(gpu).map(|code| &*code.arch);
    assert_eq!(lookup("gfx90a:sramecc+:xnack-"), Some("gfx90a:xnack-"));
    assert_eq!(lookup("gfx90a:sramecc+:xnack+"), None);

    let other = build("-DOPERATOR=*");
    assert_same_instructions(&program, &program, "gfx90a:xnack-");
    assert!(fails(|| assert_same_instructions(
        &program,
        &other,
        "gfx90a:xnack-"
    )));
    assert!(fails(|| program.assert_complete(&["gfx1030"])));
    program.registered[0].symbol.push('x');
    assert!(fails(|| program.assert_complete(&["gfx90a:xnack-"])));
}

#[test]
fn scratch_projects_compile_only_themselves() {
    let project = Project::new(Toolchain::System);
    project.build_script(r#"println!("cargo::rerun-if-changed=input");"#);
    project.write("input", "");
    let first = project.build();
    assert_eq!(first.stderr.matches("Compiling").count(), 1, "{}", *first);
    assert!(first.script_ran() && first.out_dir("app").is_dir());
    assert!(!project.build().script_ran());
    assert!(project.touch("input").build().script_ran());
    for linker in Linker::ALL {
        assert!(
            project
                .build_with_linker(linker)
                .record()
                .bundles
                .is_empty()
        );
    }
}
