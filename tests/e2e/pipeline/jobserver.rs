//! Builds use the cores that Cargo gives them: all of those, and no more.

use hip_tests::{Project, Toolchain};

/// A project whose compiles go through a launcher that logs their starts
/// and ends. None ends before `together` have been running at once, so a build that leaves a core
/// idle fails.
fn logged(together: usize) -> Project {
    let mut project = Project::new(Toolchain::System);
    let log = project.path("../log").display().to_string();
    let launcher = project.script(
        "../launcher",
        &format!(
            r#"echo + >>'{log}'
               for _ in $(seq 1200); do
                 [ "$(grep -c + '{log}')" -lt {together} ] || {{ met=yes; break; }}
                 sleep 0.1
               done
               [ -n "$met" ] && "$@"
               status=$?
               echo - >>'{log}'
               exit $status"#
        ),
    );
    project.env("HIP_BUILD_LAUNCHER", launcher);
    project
}

/// Files that need no headers keep this cheap.
const STATEMENTS: &str =
    r#"Build::new().dir("kernels").flag("-nogpuinc").compile(env!("CARGO_PKG_NAME"));"#;

fn add_files(project: &Project, folder: &str, prefix: &str) {
    for number in 0..4 {
        let code = format!("__attribute__((device)) int {prefix}{number}() {{ return 0; }}");
        project.write(format!("{folder}/{number}.hip"), code);
    }
}

fn most_at_once(project: &Project) -> i32 {
    let log = project.read("../log");
    let running = log.lines().scan(0, |running, line| {
        *running += if line == "+" { 1 } else { -1 };
        Some(*running)
    });
    running.max().unwrap()
}

#[test]
fn one_build_fills_exactly_the_jobs_allowed() {
    for jobs in [1, 2, 5] {
        let project = logged(jobs);
        add_files(project.build_script(STATEMENTS), "kernels", "f");
        project.cargo(&["build", &format!("-j{jobs}")]);
        assert_eq!(most_at_once(&project), jobs as i32);
    }
}

#[test]
fn crates_share_the_jobs_allowed() {
    for jobs in [1, 3] {
        let project = logged(jobs);
        project.manifest("[dependencies]\nother = { path = \"other\" }");
        project
            .build_script(STATEMENTS)
            .member("other", "", STATEMENTS);
        add_files(&project, "kernels", "f");
        add_files(&project, "other/kernels", "g");
        project.cargo(&["build", &format!("-j{jobs}")]);
        assert_eq!(most_at_once(&project), jobs as i32);
    }
}

/// Both threads would otherwise spend the one token that the script was started with.
#[test]
fn threads_of_one_script_share_the_jobs_allowed() {
    let project = logged(1);
    project.build_script(
        r#"std::thread::scope(|scope| for name in ["a", "b"] {
               scope.spawn(move || Build::new().dir(name).flag("-nogpuinc").compile(name));
           });"#,
    );
    add_files(&project, "a", "f");
    add_files(&project, "b", "g");
    project.cargo(&["build", "-j1"]);
    assert_eq!(most_at_once(&project), 1);
}
