//! `verify` on AMD code.

use hip_tests::{Bundle, Kind, Toolchain, on_toolchains};

use super::{Bench, assert_prints};

const NONE: [&str; 0] = [];

on_toolchains!(amd: features_are_matched_as_comgr_matches_them);
fn features_are_matched_as_comgr_matches_them(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench.clang(
        "gfx90a:xnack-,gfx906:sramecc+,gfx1030",
        "--cuda-device-only -c fill.hip -o k",
    );
    let bundle = Bundle::new(toolchain, bench.bytes("k"));
    let mut served = 0;
    for gpu in [
        "gfx90a:sramecc+:xnack-",
        "gfx90a:sramecc+:xnack+",
        "gfx906:sramecc+:xnack+",
        "gfx906:sramecc-:xnack-",
        "gfx908:sramecc+:xnack-",
        "gfx1030",
        "gfx1031",
    ] {
        let passes = bench.gaps(&format!("k --arch {gpu}")).is_empty();
        assert_eq!(passes, bundle.comgr_lookup(gpu).is_some(), "{gpu}");
        served += usize::from(passes);
    }
    assert_eq!(served, 3);
    let in_part = ["gfx90a is served only in part", "gfx90a:sramecc+:xnack+"];
    bench
        .hip("verify k --arch mi250")
        .failed()
        .assert_says(&in_part);
}

on_toolchains!([rocm7]: generic_code_serves_its_members_only);
fn generic_code_serves_its_members_only(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench.clang(
        "gfx11-generic,gfx1100",
        "--cuda-device-only -c fill.hip -o k",
    );
    let notes = [
        "gfx1101 is served by generic code",
        "gfx11-generic comes before gfx1100",
    ];
    bench
        .hip("verify k --arch rdna3")
        .succeeded()
        .assert_says(&notes);
    assert_eq!(
        bench.gaps("k --arch gfx11-generic,gfx1200"),
        ["missing-arch gfx1200"]
    );
}

#[test]
fn one_bundle_or_one_kernel_short_of_an_arch_is_named() {
    let bench = Bench::new(Toolchain::System);
    bench.app("gfx90a,gfx1030");
    assert_prints(
        &bench.hip("verify app"),
        &["gfx90a, gfx1030", "2 host registrations"],
    );

    bench
        .clang("gfx90a", "-c scale.hip")
        .link("fill.o scale.o -o app");
    assert_eq!(bench.gaps("app --arch gfx90a"), NONE);
    bench
        .hip("verify app")
        .failed()
        .assert_says(&["bundle 1: no code for gfx1030"]);

    bench.source(
        "scale.hip",
        "#ifndef __gfx1030__\n__global__ void wide() {}\n#endif",
    );
    bench.app("gfx90a,gfx1030");
    assert_eq!(bench.gaps("app"), ["missing-kernel gfx1030 _Z4widev"]);
    assert_eq!(bench.gaps("app --arch gfx90a"), NONE);
}

on_toolchains!(registrations: a_kernel_registered_with_the_wrong_bundle_is_found_without_symbols);
fn a_kernel_registered_with_the_wrong_bundle_is_found_without_symbols(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    // The file as a whole has the kernel, but in the other bundle.
    let stray =
        |test| format!("#{test} __HIP_DEVICE_COMPILE__\n__global__ void stray() {{}}\n#endif");
    bench
        .0
        .append("fill.hip", &stray("ifndef"))
        .append("scale.hip", &stray("ifdef"));
    bench.clang("gfx90a", "-c scale.hip");
    for (compile, link) in [
        ("-O2", "-fuse-ld=bfd -pie -Wl,-z,ibtplt"),
        ("-O0", "-fuse-ld=lld -shared"),
        ("-Os -fno-plt", "-fuse-ld=mold -pie"),
        ("-O3 -fno-pic", "-fuse-ld=bfd -no-pie"),
    ] {
        bench.clang("gfx90a", &format!("{compile} -fgpu-rdc -c fill.hip"));
        bench.clang(
            "gfx90a",
            &format!("{link} -fgpu-rdc --hip-link fill.o scale.o -s -o app"),
        );
        assert_eq!(
            bench.gaps("app"),
            ["wrong-bundle _Z5strayv"],
            "{compile} {link}"
        );
        let registered = bench.hip("verify app --json").json();
        assert_eq!(registered["registrations"], 3, "{compile} {link}");
    }
    bench
        .clang("gfx90a", "-c fill.hip")
        .tool("ar rc lib.a fill.o scale.o");
    assert_eq!(bench.gaps("lib.a"), ["wrong-bundle _Z5strayv"]);
}

/// Clang 15 gives all objects one handle. Renaming only the bundle's symbol links, and is wrong.
#[test]
fn two_bundles_that_share_a_handle_are_found() {
    let bench = Bench::new(Toolchain::System);
    for name in ["fill", "scale"] {
        bench.clang("gfx90a", &format!("-fgpu-rdc -c {name}.hip"));
        let partial_link = "-fgpu-rdc --hip-link -r -no-hip-rt -nostdlib";
        bench.clang("gfx90a", &format!("{partial_link} {name}.o -o {name}.r.o"));
        bench.tool(&format!(
            "objcopy --localize-symbol=__hip_fatbin {name}.r.o"
        ));
    }
    bench.link("fill.r.o scale.r.o -s -o app");
    let recording = bench.record("app");
    assert_eq!(
        (recording.bundles.len(), recording.names(Kind::Kernel).len()),
        (1, 2)
    );
    assert_eq!(bench.gaps("app"), ["wrong-bundle scale"]);
}

on_toolchains!(registrations: unlinked_device_code_is_found);
fn unlinked_device_code_is_found(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench
        .clang("gfx90a", "-fgpu-rdc -c fill.hip")
        .clang("gfx90a", "-c scale.hip");
    bench.tool("ar rc lib.a fill.o scale.o");
    bench
        .hip("verify lib.a")
        .failed()
        .assert_says(&["fill.o was compiled with -fgpu-rdc"]);

    // The old driver's objects do not link at all; the new one's lose their kernels in silence.
    if toolchain == Toolchain::Rocm7NewDriver {
        bench.link("fill.o scale.o -s -o app");
        assert_eq!(bench.record("app").kernels(), ["scale"]);
        assert_eq!(bench.gaps("app"), ["unlinked _Z4fillPfi"]);
    } else {
        bench.clang(
            "gfx90a",
            "-fgpu-rdc --cuda-device-only --gpu-bundle-output -c fill.hip -o k",
        );
        assert_eq!(bench.gaps("k"), ["unlinked gfx90a"]);
    }
}

#[test]
fn an_entry_whose_code_is_for_another_arch_is_found() {
    let bench = Bench::new(Toolchain::System);
    bench.clang("gfx906", "--cuda-device-only -c fill.hip -o k");
    let mut bytes = bench.bytes("k");
    let label = bytes
        .windows(6)
        .position(|window| window == b"gfx906")
        .unwrap();
    bytes[label + 5] = b'8';
    bench.0.write("k", bytes);
    bench
        .hip("verify k")
        .failed()
        .assert_says(&["the entry for gfx908 holds code for gfx906"]);
}

#[test]
fn native_says_whether_it_will_run_here_and_never_falls_back() {
    let mut bench = Bench::new(Toolchain::System);
    bench.app("gfx90a:xnack+,gfx1030");
    let tables = "[workspace]\n[workspace.metadata.hip]\nfallback-archs = \"gfx1030\"\n\
                  arch-sets.desks = [\"rx6800\"]";
    bench.0.write("Cargo.toml", tables).write("src/lib.rs", "");
    bench.0.env("ROCM_TARGET_LST", "gpus");
    let on = |gpus: &str| {
        bench.0.write("gpus", gpus);
        bench.hip("verify app --arch native")
    };
    assert_prints(&on("gfx1030\n"), &["app serves gfx1030"]);
    on("gfx1030\ngfx1036\n")
        .failed()
        .assert_says(&["no code for gfx1036; there is code for"]);
    on("gfx90a\n")
        .failed()
        .assert_says(&["served only in part", "rocminfo"]);
    assert_prints(
        &bench.hip("verify app --arch desks"),
        &["app serves gfx1030"],
    );

    let silent = bench.0.script("no-gpu/bin/rocm_agent_enumerator", "true");
    bench.0.env("ROCM_PATH", silent.ancestors().nth(2).unwrap());
    let answer = bench.hip("verify app --arch native");
    // On a machine with an AMD GPU, the kernel driver still reports it.
    assert!(
        answer.stderr.contains("no GPU was found") || answer.stderr.contains("KFD"),
        "{answer}"
    );
}
