//! Runs the commands of the guide and the recipes, and follows the manual's links.

use std::fs;

use hip_tests::{Linker, Ran, Toolchain, on_toolchains, repository};

use super::terminal::{Terminal, blocks_in};

/// A terminal that has the checkout's `cargo hip`.
fn terminal() -> Terminal {
    let terminal = Terminal::new();
    let bin = terminal.home.path().join("bin");
    fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(hip_tests::cargo_hip(), bin.join("cargo-hip")).unwrap();
    terminal
}

/// Saves the files of a text and types its commands. Returns each command with its result.
fn follow(terminal: &mut Terminal, text: &str) -> Vec<(String, Ran)> {
    let mut results = Vec::new();
    for (language, block) in blocks_in(text) {
        if language != "sh" {
            terminal.save(&block);
            continue;
        }
        for line in block.lines() {
            match terminal.type_in(line) {
                Some(ran) => results.push((line.to_owned(), ran)),
                None => hip_tests::seed_folder(&terminal.folder),
            }
        }
    }
    results
}

/// What the last command with `words` in it has printed.
fn printed<'a>(results: &'a [(String, Ran)], words: &str) -> &'a str {
    &results
        .iter()
        .rfind(|it| it.0.contains(words))
        .unwrap()
        .1
        .stdout
}

#[test]
fn the_guide_works_from_top_to_bottom() {
    let mut terminal = terminal();
    let results = follow(
        &mut terminal,
        &fs::read_to_string(repository().join("docs/guide.md")).unwrap(),
    );
    assert!(printed(&results, "explain").contains("kernels/square.hip"));
    assert_eq!(printed(&results, "--simulate"), "[1.0, 4.0, 9.0]\n");
    for arch in ["gfx908", "gfx90a", "gfx1030"] {
        let path = format!("target/debug/hip-package/demo-0.1.0-x86_64-unknown-linux-gnu-{arch}");
        terminal.type_in(&format!("tar -xf {path}.tar.gz --strip-components=1"));
        let ran = terminal.type_in(&format!("cargo hip simulate {arch} bin/demo"));
        assert_eq!(ran.unwrap().stdout, "[1.0, 4.0, 9.0]\n");
    }
}

/// Follows one recipe in a new crate, with these toolchains installed.
fn recipe(title: &str, toolchains: &[Toolchain]) -> (Terminal, Vec<(String, Ran)>) {
    let page = fs::read_to_string(repository().join("docs/recipes.md")).unwrap();
    let section = page
        .split("\n## ")
        .find(|it| it.starts_with(title))
        .unwrap();
    let mut terminal = terminal();
    for (name, value) in toolchains.iter().flat_map(|it| it.variables()) {
        if !["HIP_PLATFORM", "LD_LIBRARY_PATH"].contains(&name) {
            terminal.project.env(name, value);
        }
    }
    let results = follow(
        &mut terminal,
        &format!("```sh\ncargo hip new demo\ncd demo\n```\n{section}"),
    );
    (terminal, results)
}

#[test]
fn typed_launches() {
    let (_, results) = recipe("Typed launches", &[]);
    assert_eq!(printed(&results, "--simulate"), "[3.0, 5.0, 7.0]\n");
}

#[test]
fn a_launcher_in_cpp() {
    let (_, results) = recipe("A launcher in C++", &[]);
    assert_eq!(printed(&results, "--simulate"), "0 [7, 7]\n");
}

#[test]
fn an_optional_gpu() {
    let (_, results) = recipe("An optional GPU", &[]);
    assert_eq!(printed(&results, "--simulate"), "[12.0] on the GPU\n");
    assert_eq!(printed(&results, "ROCM_PATH"), "[12.0] on the CPU\n");
}

#[test]
fn ci_with_no_gpu() {
    let (_, results) = recipe("CI with no GPU", &[]);
    let (_, tests) = results
        .iter()
        .find(|it| it.0.contains("--simulate"))
        .unwrap();
    assert!(
        tests.stdout.contains("1 passed") && !tests.stderr.contains("skipped"),
        "{tests}"
    );
}

on_toolchains!([nvidia]: one_crate_for_both_vendors);
fn one_crate_for_both_vendors(toolchain: Toolchain) {
    let (_, results) = recipe("One crate for both vendors", &[toolchain, Toolchain::Rocm6]);
    assert!(printed(&results, "--simulate").contains("[12.0, 24.0, 36.0]"));
    assert!(printed(&results, "inspect").contains("sm_75"));
}

#[test]
fn linking_rocm_libraries() {
    let (mut terminal, results) = recipe("Linking rocBLAS", &[]);
    let version = printed(&results, "run")
        .trim()
        .strip_prefix("rocRAND ")
        .unwrap();
    assert!(version.parse::<u32>().unwrap() > 200_000, "{version}");
    terminal.type_in(&format!(
        "cargo rustc -- {}",
        Linker::Gnu.rustc_flags().join(" ")
    ));
}

#[test]
fn the_manuals_links_lead_somewhere() {
    let docs = hip_tests::files_under(repository().join("docs"));
    for page in docs.iter().chain([&repository().join("README.md")]) {
        let text = fs::read_to_string(page).unwrap();
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let path = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_anchor = || {
                fs::read_to_string(&path)
                    .unwrap()
                    .lines()
                    .any(|it| anchor_of(it) == anchor)
            };
            assert!(
                path.exists() && (anchor.is_empty() || has_anchor()),
                "{} links to {target}",
                page.display()
            );
        }
    }
}

/// The anchor that GitHub gives to a line that is a heading.
fn anchor_of(line: &str) -> String {
    let title = line
        .split_once("# ")
        .filter(|_| line.starts_with('#'))
        .map_or("", |it| it.1);
    let kept = title
        .chars()
        .filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
