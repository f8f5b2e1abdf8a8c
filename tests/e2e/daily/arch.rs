//! Showing and editing lists, and that builds agree with what is shown.

use hip_tests::{Project, Toolchain, on_toolchains};

use super::{hip, listed, small_project};

#[test]
fn a_build_follows_each_edit_and_the_pin() {
    let project = small_project(Toolchain::System).with_shared_cache();
    let agreed = |expected: &str, origin: &str| {
        hip(&project, "arch").assert_says(&[origin]);
        assert_eq!(listed(&project, "arch"), expected);
        assert_eq!(project.build().report().archs.join(" "), expected);
    };
    agreed("gfx90a", "workspace.metadata.hip.archs");
    hip(&project, "arch set --workspace RX6900XT").succeeded();
    agreed("gfx1030", "workspace.metadata.hip.archs");
    hip(&project, "arch add mi250").succeeded();
    agreed("gfx90a gfx1030", "package.metadata.hip.archs");
    hip(&project, "arch remove --pin gfx1030").succeeded();
    agreed("gfx90a", ".cargo/config.toml");
    hip(&project, "arch set gfx1030").assert_says(&["outranks this one"]);
    hip(&project, "arch remove --pin gfx90a").succeeded();
    project.build_script(r#"Build::new().dir("kernels").archs(["gfx90a"]).compile("kernels");"#);
    hip(&project, "arch").assert_says(&["may call `Build::archs`"]);
    project.build();
    agreed("gfx90a", "`Build::archs`");
}

#[test]
fn edits_keep_a_windows_manifest_as_it_was_saved() {
    let project = Project::new(Toolchain::System);
    project.manifest("metadata.hip.archs = [ # ours\n  'GFX90A', # the cluster\n]");
    let saved = format!(
        "\u{feff}{}",
        project.read("Cargo.toml").replace('\n', "\r\n")
    );
    project.write("Cargo.toml", &saved);
    hip(&project, "arch add gfx90a;;gfx1030,").succeeded();
    assert_eq!(
        project.read("Cargo.toml"),
        saved.replace("cluster\r\n", "cluster\r\n  \"gfx1030\",\r\n")
    );
    hip(&project, "arch remove rdna2").succeeded();
    assert_eq!(project.read("Cargo.toml"), saved);
}

#[test]
fn a_refused_edit_changes_nothing() {
    let project = small_project(Toolchain::System);
    project.manifest("metadata.hip.archs = 'gfx90a rdna2'");
    let before = project.read("Cargo.toml");
    for (line, phrase) in [
        ("arch add gfx1100 gfx90", "did you mean `gfx90a`?"),
        ("arch add gfx90a:xnack+", "cannot be built beside"),
        ("arch set ,", "names no arch"),
        ("arch set --fallback native", "cannot stand in for itself"),
        ("arch remove gfx90a gfx906", "`gfx906` is not in"),
        ("arch remove gfx1030", "only as part of `rdna2`"),
        ("arch set --pin nonsense", "unknown arch"),
        ("arch set -p ap gfx906", "did you mean `app`?"),
    ] {
        hip(&project, line).failed().assert_says(&[phrase]);
        assert_eq!(project.read("Cargo.toml"), before, "{line}");
    }
    assert!(!project.path(".cargo").exists());

    project.replace("Cargo.toml", "rdna2", "rnda2");
    hip(&project, "arch")
        .failed()
        .assert_says(&["Cargo.toml:8:22", "did you mean `rdna2`?"]);
    project
        .build_error()
        .assert_says(&["Cargo.toml:8:22", "did you mean `rdna2`?"]);
    hip(&project, "arch remove rnda2").succeeded();
    assert_eq!(listed(&project, "arch"), "gfx90a");
}

#[test]
fn packages_are_selected_as_cargo_selects_them() {
    let project = Project::new(Toolchain::System);
    project
        .manifest(
            "metadata.hip.arch-sets.ours = 'gfx906 mi100'\n[dependencies]\ninner.path = 'inner'",
        )
        .member("inner", "", "");
    hip(&project, "arch set -p inner gfx1030").succeeded();
    assert_eq!(listed(&project, "arch"), "gfx90a");
    assert_eq!(listed(&project, "arch -p inner"), "gfx1030");
    assert_eq!(
        listed(&project, "arch --manifest-path inner/Cargo.toml"),
        "gfx1030"
    );
    assert_eq!(listed(&project, "arch --workspace"), "gfx90a gfx1030");

    // `inner` does not know the set, so the pin has to spell it out.
    project.write(
        ".cargo/config.toml",
        "[env]\nHIP_ARCHS = { value = 'gfx900', force = true } # why\n",
    );
    hip(&project, "arch set --pin ours").succeeded();
    let pin = "[env]\nHIP_ARCHS = { value = \"gfx906,gfx908\", force = true } # why\n";
    assert_eq!(project.read(".cargo/config.toml"), pin);
    assert_eq!(listed(&project, "arch -p inner"), "gfx906 gfx908");
}

on_toolchains!([system, rocm6, rocm7, nvidia]: the_list_says_what_this_compiler_builds);
fn the_list_says_what_this_compiler_builds(toolchain: Toolchain) {
    let project = Project::new(toolchain);
    let listing = hip(&project, "arch list --json").succeeded().json();
    let rows = listing["processors"].as_array().unwrap();
    let supported =
        |arch: &str| rows.iter().find(|row| row["arch"] == arch).unwrap()["supported"] == true;
    assert!(supported(toolchain.arch()));
    let (family, members, too_new) = match toolchain {
        Toolchain::System => ("cdna2,cdna3,cdna4,rdna4", "gfx90a", "gfx1201"),
        Toolchain::Rocm6 => ("cdna4,rdna4", "gfx1200 gfx1201", "gfx950"),
        Toolchain::Nvidia => ("hopper,blackwell", "sm_90", "sm_120"),
        _ => ("cdna3", "gfx942", "gfx940"),
    };
    assert!(!supported(too_new));
    let expanded = listed(&project, &format!("arch --arch {family}"));
    assert_eq!(expanded.replace(" gfx940", ""), members);
    let all = listed(&project, "arch --arch all");
    assert!(
        all.split(' ').all(supported) && all.contains(toolchain.arch()),
        "{all}"
    );
    hip(&project, &format!("arch add {too_new}"))
        .succeeded()
        .assert_says(&["warning", too_new]);
}

#[test]
fn a_list_that_no_build_reads_points_to_the_pin() {
    let project = Project::bare(Toolchain::System, "plain");
    project
        .write("Cargo.toml", "[package]\nname = \"plain\"\n[workspace]\n")
        .write("src/lib.rs", "");
    let edit = hip(&project, "arch set gfx90a").succeeded();
    edit.assert_says(&["`plain` does not use hip-build", "--pin"]);
}
