//! `lipo`.

use hip_tests::{Bundle, Probe, Recording, Toolchain, files_under, on_toolchains};

use super::{Bench, assert_prints, each, entries};

const ARCHS: &str = "gfx906,gfx90a:xnack+,gfx90a:xnack-,gfx1030";

/// Runs both kernels of the bench on a simulated GPU.
#[track_caller]
fn assert_computes(program: &Recording, arch: &str) {
    let mut gpu = program.probe(arch);
    let filled = gpu.launch_on("fill", [0; 4], 21);
    let scaled = gpu.launch_on("scale", filled, 0);
    assert_eq!([filled[0], scaled[0]].map(f32::from_bits), [21.0, 42.0]);
}

on_toolchains!(drivers: a_thinned_program_still_registers_and_computes);
fn a_thinned_program_still_registers_and_computes(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench
        .clang(ARCHS, "-fgpu-rdc -c fill.hip")
        .clang(ARCHS, "-c scale.hip");
    bench.clang(ARCHS, "-fgpu-rdc --hip-link fill.o scale.o -o app");
    let (before, whole) = (bench.bytes("app"), bench.record("app"));

    let thinned = bench.hip("lipo thin app --arch gfx90a -o thin");
    assert_prints(
        &thinned,
        &["keeps its size on disk", "only once compressed"],
    );
    let recording = bench.record("thin");
    recording.assert_complete(&["gfx90a:xnack+", "gfx90a:xnack-"]);
    assert_eq!(recording.kernels(), ["fill", "scale"]);
    for (new, old) in recording.bundles.iter().zip(&whole.bundles) {
        let chosen = new.comgr_lookup("gfx90a:sramecc+:xnack-").unwrap();
        assert!(chosen.bytes == old.code_object("gfx90a:xnack-").bytes);
    }
    assert_computes(&recording, "gfx90a:xnack+");

    bench
        .hip("lipo remove thin --arch gfx90a:xnack+ -o thinner")
        .succeeded();
    let recording = bench.record("thinner");
    recording.assert_complete(&["gfx90a:xnack-"]);
    assert_computes(&recording, "gfx90a:xnack-");
    assert!(bench.bytes("app") == before);
    assert_eq!(bench.bytes("thinner").len(), before.len());
    bench.tool("gzip app thinner");
    assert!(bench.bytes("thinner.gz").len() < bench.bytes("app.gz").len());
}

on_toolchains!([rocm6, rocm7]: a_compressed_library_is_thinned_in_its_own_format);
fn a_compressed_library_is_thinned_in_its_own_format(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench.clang(ARCHS, "--offload-compress -c fill.hip scale.hip");
    bench
        .link("-shared scale.o -s -o libscale.so")
        .tool("ar rc libfill.a fill.o");
    let whole = bench.json("inspect libscale.so");
    for name in ["libscale.so", "libfill.a"] {
        bench
            .hip(&format!("lipo remove {name} --arch gfx90a,gfx906 -o out"))
            .succeeded();
        bench.0.rename("out", name);
    }
    bench.link("libfill.a -Wl,--no-as-needed ./libscale.so -o app");
    let recording = bench.record("app");
    recording.assert_complete(&["gfx1030"]);
    assert_eq!(recording.kernels(), ["fill", "scale"]);
    let version = |file: &serde_json::Value| file["bundles"][0]["compression"]["version"].as_u64();
    assert_eq!(
        version(&bench.json("inspect libscale.so")),
        Some(version(&whole).unwrap())
    );
    // Clang 22 writes version 3, which only runtime 7 reads.
    let is_runtime_7 = toolchain.library_folder().join("libamdhip64.so.7").exists();
    if toolchain == Toolchain::Rocm6 || is_runtime_7 {
        assert_computes(&recording, "gfx1030");
    }
}

on_toolchains!(amd: what_is_extracted_can_be_put_together_again);
fn what_is_extracted_can_be_put_together_again(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench.clang(ARCHS, "--cuda-device-only -c fill.hip -o whole");
    let whole = Bundle::new(toolchain, bench.bytes("whole"));

    bench
        .hip("lipo extract whole --arch gfx1030 -o one.co")
        .succeeded();
    assert!(bench.bytes("one.co") == whole.code_object("gfx1030").bytes);
    bench
        .hip("lipo extract whole --arch gfx90a -o parts/")
        .succeeded();
    let thinned = bench.hip("lipo thin whole --arch gfx906 -o thin");
    assert_prints(&thinned, &["smaller on disk"]);
    assert!(bench.bytes("thin").len() < bench.bytes("whole").len() / 2);

    let parts = "one.co parts/0-gfx90a-xnack-on.co parts/0-gfx90a-xnack-off.co thin";
    let compress = if toolchain == Toolchain::System {
        ""
    } else {
        "--compress"
    };
    bench
        .hip(&format!("lipo create {parts} -o again {compress}"))
        .succeeded();
    let again = Bundle::new(toolchain, bench.bytes("again"));
    assert_eq!(again.archs(), whole.archs());
    assert!(
        again
            .code_objects
            .iter()
            .zip(&whole.code_objects)
            .all(|(a, b)| a.bytes == b.bytes)
    );
    for (module, arch) in [("thin", "gfx906"), ("again", "gfx1030")] {
        let mut gpu = Probe::of_module(toolchain, arch, &bench.bytes(module));
        let filled = gpu.launch_on("_Z4fillPfi", [0; 4], 21);
        assert_eq!(f32::from_bits(filled[0]), 21.0, "{module}");
    }
}

on_toolchains!([rocm7]: generic_code_is_kept_where_needed_and_goes_last);
fn generic_code_is_kept_where_needed_and_goes_last(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench.clang(
        "gfx11-generic,gfx1100,gfx1200",
        "--cuda-device-only -c scale.hip -o k",
    );
    for (arch, kept) in [
        ("gfx1100", "gfx1100 scale"),
        ("gfx1102", "gfx11-generic scale"),
    ] {
        bench
            .hip(&format!("lipo thin k --arch {arch} -o thin"))
            .succeeded();
        assert_eq!(entries(&bench.json("inspect thin")), [kept]);
    }
    bench.hip("lipo create k -o sorted").succeeded();
    let sorted = bench.json("inspect sorted");
    assert_eq!(
        each(&sorted["bundles"][0]["entries"], "arch"),
        ["gfx1100", "gfx1200", "gfx11-generic"]
    );
}

#[test]
fn a_refusal_gives_its_reason_and_changes_nothing() {
    let bench = Bench::new(Toolchain::System);
    bench.app("gfx90a:xnack-,gfx1030");
    bench.clang("gfx90a", "--cuda-device-only -c fill.hip -o any");
    bench.clang("gfx90a:xnack-", "--cuda-device-only -c fill.hip -o off");
    bench.clang("gfx90a", "-fgpu-rdc -c fill.hip -o rdc.o");
    bench
        .tool("ln -s app link")
        .tool("mkfifo pipe")
        .0
        .write("out", "precious");
    let contents = || {
        let files = files_under(bench.0.root()).into_iter();
        files
            .map(|path| (std::fs::read(&path).unwrap(), path))
            .collect::<Vec<_>>()
    };
    let before = contents();
    for (line, reason) in [
        ("thin app --arch gfx906 -o out", "no code for gfx906"),
        ("remove app --arch gfx906 -o out", "no entry is for gfx906"),
        (
            "remove app --arch gfx90a,gfx1030 -o out",
            "no arch would be left",
        ),
        ("thin app --arch gfx1030 -o ./app", "is the input"),
        ("thin link --arch gfx1030 -o app", "is the input"),
        ("thin app --arch gfx1030 -o pipe", "not a regular file"),
        ("thin rdc.o --arch gfx90a -o out", "not linked yet"),
        ("extract app --arch gfx1030 -o out", "2 code objects match"),
        (
            "extract app --arch gfx1030 --bundle 2 -o out",
            "there is no bundle 2",
        ),
        ("extract any --arch gfx90a -o any", "is the input"),
        ("create any any -o out", "one entry for each arch"),
        ("create any off -o out", "must state the same features"),
        ("create any app -o out", "lipo extract"),
        ("create any -o any", "is the input"),
    ] {
        bench
            .hip(&format!("lipo {line}"))
            .failed()
            .assert_says(&[reason]);
        assert!(contents() == before, "{line}");
    }
}
