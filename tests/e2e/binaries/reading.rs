//! `inspect`, `nm` and `disasm`.

use hip_tests::{Bundle, Run, Toolchain, on_toolchains};
use serde_json::json;

use super::{Bench, assert_prints, each, entries, items};

const ARCHS: &str = "gfx90a:xnack-,gfx1030";

const ALL_ENTRIES: [&str; 4] = [
    "gfx1030 _Z4fillPfi",
    "gfx1030 scale",
    "gfx90a:xnack- _Z4fillPfi",
    "gfx90a:xnack- scale",
];

on_toolchains!(amd: linked_files_show_what_the_runtime_is_given);
fn linked_files_show_what_the_runtime_is_given(toolchain: Toolchain) {
    let mut bench = Bench::new(toolchain);
    bench.app(ARCHS).link("-shared fill.o scale.o -o lib.so");
    bench
        .tool("strip app lib.so")
        .tool("ar rc lib.a fill.o scale.o");
    let recording = bench.record("app");
    bench
        .0
        .env("PATH", "")
        .unset("ROCM_PATH")
        .unset("LD_LIBRARY_PATH");

    for (name, kind) in [
        ("app", "executable"),
        ("lib.so", "shared-library"),
        ("lib.a", "archive"),
    ] {
        let (inspected, file) = (bench.json(&format!("inspect {name}")), bench.bytes(name));
        assert_eq!(inspected["kind"], kind);
        assert_eq!(entries(&inspected), ALL_ENTRIES);
        for (listed, registered) in items(&inspected["bundles"]).iter().zip(&recording.bundles) {
            for entry in items(&listed["entries"]) {
                let [offset, size] =
                    ["offset", "size"].map(|f| entry[f].as_u64().unwrap() as usize);
                let code = registered.code_object(entry["arch"].as_str().unwrap());
                assert!(file[offset..][..size] == code.bytes, "{name}: {entry}");
                assert_eq!(entry["code_object_version"], code.bytes[8] + 2);
            }
        }
    }
    assert_prints(
        &bench.hip("inspect app"),
        &["2 bundles", "gfx90a:xnack-  code object v", "█"],
    );
    assert_prints(
        &bench.hip("inspect lib.a --entries"),
        &["OFFSET", "scale.o"],
    );
}

on_toolchains!(drivers: rdc_objects_show_their_bitcode);
fn rdc_objects_show_their_bitcode(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    let code = "__device__ int total; __device__ int elsewhere(); __device__ int twice(int x) { return 2 * x; }
                __global__ void sum() { total = elsewhere(); }";
    bench
        .source("sum.hip", code)
        .clang(ARCHS, "-fgpu-rdc -c sum.hip");

    let inspected = bench.json("inspect sum.o");
    assert_eq!(each(&inspected["bundles"], "form"), ["rdc-object"]);
    assert_eq!(each(&inspected["archs"], "format"), ["bitcode"; 2]);
    assert_eq!(
        entries(&inspected),
        ["gfx1030 _Z3sumv", "gfx90a:xnack- _Z3sumv"]
    );
    let symbols = ["K  sum()", "T  twice(int)", "D  total", "U  elsewhere()"];
    assert_prints(&bench.hip("nm sum.o --arch gfx90a"), &symbols);
    let undefined = bench.hip("nm sum.o --arch gfx1030 --undefined-only --mangled");
    assert_eq!(
        undefined.stdout,
        "gfx1030, bundle 0\n           U  _Z9elsewherev\n"
    );
    bench
        .hip("disasm sum.o sum")
        .failed()
        .assert_says(&["bitcode"]);
}

on_toolchains!([rocm7]: compressed_bundles_of_every_version_are_read, kpack_is_recognised);
fn compressed_bundles_of_every_version_are_read(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench.clang(
        ARCHS,
        "--cuda-device-only --offload-compress -c fill.hip -o v3",
    );
    let v3 = bench.bytes("v3");
    let (method, raw_size, rest) = (&v3[6..8], &v3[16..20], &v3[24..]);
    let total = (v3.len() as u32 - 8).to_le_bytes();
    let v2 = [b"CCOB\x02\0", method, &total, raw_size, rest].concat();
    let v1 = [b"CCOB\x01\0", method, raw_size, rest].concat();
    // Clang no longer writes these two, so its bundler vouches for them.
    for older in [&v1, &v2] {
        assert_eq!(Bundle::new(toolchain, older.clone()).archs().len(), 2);
    }
    bench.0.write("all", [v1, v2, v3].concat());

    let inspected = bench.json("inspect all");
    let versions = items(&inspected["bundles"])
        .iter()
        .map(|b| &b["compression"]["version"]);
    assert_eq!(versions.collect::<Vec<_>>(), [1, 2, 3]);
    assert_eq!(
        entries(&inspected),
        [[ALL_ENTRIES[0]; 3], [ALL_ENTRIES[2]; 3]].concat()
    );
    bench
        .hip("verify all")
        .succeeded()
        .assert_says(&["version 3", "needs ROCm 7"]);
}

fn kpack_is_recognised(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    let reference =
        b"\x82\xabkernel_name\xa6lib.so\xb2kpack_search_paths\x91\xb4../.kpack/blas.kpack";
    bench
        .0
        .write("reference", reference)
        .write("lib.c", "int x;");
    bench.tool("cc -shared lib.c -o lib.so");
    bench.tool("objcopy --add-section .rocm_kpack_ref=reference lib.so");
    assert_prints(
        &bench.hip("inspect lib.so"),
        &["kpack", "`lib.so` in ../.kpack/blas.kpack"],
    );
    assert_eq!(bench.gaps("lib.so"), ["no-code"]);

    let archive = b"KPAK\x01\0\0\0\x10\0\0\0\0\0\0\0\x81\xaagfx_arches\x91\xa6gfx942";
    bench.0.write("blas.kpack", archive);
    let expected = json!([{"kind": "archive", "archs": ["gfx942"]}]);
    assert_eq!(bench.json("inspect blas.kpack")["kpack"], expected);
}

on_toolchains!(amd: kernels_are_described_as_llvm_describes_them);
fn kernels_are_described_as_llvm_describes_them(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    let code = "template <int N> __global__ __attribute__((amdgpu_num_vgpr(24)))
                void hungry(volatile float* p, short n) {
                    __shared__ volatile float tile[N];
                    float v[N];
                    _Pragma(\"unroll\") for (int i = 0; i < N; i++) v[i] = p[i];
                    tile[n] = 1;
                    _Pragma(\"unroll\") for (int i = 0; i < N; i++) p[i] = v[i] + tile[i];
                }
                template __global__ void hungry<64>(volatile float*, short);";
    bench.source("k.hip", code);
    bench.clang(
        "gfx906",
        "--cuda-device-only --no-gpu-bundle-output -c k.hip -o k.co",
    );
    let mut readelf = bench.0.command(toolchain.llvm_tool("llvm-readelf"));
    let notes = readelf.args(["--notes", "k.co"]).run().stdout;
    let noted = |key: &str| -> u64 {
        let value = notes.split(key).nth(1).unwrap().split_whitespace().next();
        value.unwrap().parse().unwrap()
    };

    let inspected = bench.json("inspect k.co --kernels");
    assert_eq!(inspected["kind"], "code-object");
    assert_eq!(each(&inspected["archs"], "arch"), ["gfx906"]);
    let kernel = &inspected["bundles"][0]["entries"][0]["kernels"][0];
    assert_eq!(kernel["demangled"], "hungry<64>(float volatile*, short)");
    for (field, key) in [
        ("vgprs", ".vgpr_count:"),
        ("sgprs", ".sgpr_count:"),
        ("lds_bytes", ".group_segment_fixed_size:"),
        ("scratch_bytes", ".private_segment_fixed_size:"),
        ("vgpr_spills", ".vgpr_spill_count:"),
    ] {
        assert!(noted(key) > 0, "{key}");
        assert_eq!(kernel[field], noted(key), "{field}");
    }
    let phrases = [
        "pointer (8 B at 0), value (2 B at 8)\n",
        "256 B LDS",
        "SGPR spills",
    ];
    assert_prints(&bench.hip("inspect k.co --filter hungry<64>"), &phrases);
    assert!(
        !bench
            .hip("inspect k.co --filter other")
            .stdout
            .contains("hungry")
    );
    // Clang 15 leaves `tile` undefined in the symbol table.
    assert_eq!(bench.gaps("k.co"), [""; 0]);
}

on_toolchains!(amd: one_kernel_is_disassembled);
fn one_kernel_is_disassembled(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    let code = "namespace ns { template <class T> __global__ void add(T* p) { p[0] += p[1]; }
                template __global__ void add(int*); template __global__ void add(float*); }";
    bench
        .source("k.hip", code)
        .clang(ARCHS, "--cuda-device-only -c k.hip -o k.hipfb");
    let bundle = Bundle::new(toolchain, bench.bytes("k.hipfb"));

    let listed = bench.json("disasm k.hipfb ns::add<float>");
    assert_eq!(items(&listed["listings"]).len(), 2);
    for listing in items(&listed["listings"]) {
        let code = bundle.code_object(listing["arch"].as_str().unwrap());
        let whole = &code.disassembly()["_ZN2ns3addIfEEvPT_"];
        let end = whole.iter().position(|line| line == "s_endpgm").unwrap();
        let lines = items(&listing["lines"])
            .iter()
            .map(|line| line.as_str().unwrap());
        let instructions: Vec<_> = lines
            .map(|l| l.split("//").next().unwrap().trim())
            .collect();
        assert_eq!(instructions, whole[..=end]);
    }
    let refusal = |line| bench.hip(line).failed();
    refusal("disasm k.hipfb add").assert_says(&["ns::add<int>(int*)", "ns::add<float>(float*)"]);
    refusal("disasm k.hipfb addd").assert_says(&["did you mean `add`"]);
    refusal("disasm k.hipfb add --arch gfx906").assert_says(&["no code for gfx906"]);
    refusal("disasm k.hipfb ns::add<int> --objdump false").assert_says(&["cannot disassemble"]);
}

#[test]
fn bad_files_are_named_and_print_nothing() {
    let bench = Bench::new(Toolchain::System);
    bench.clang("gfx90a", "--cuda-device-only -c fill.hip -o whole");
    bench.0.write("cut", &bench.bytes("whole")[..5000]);
    bench.tool("mkfifo pipe");
    for verb in [
        "inspect",
        "inspect --json",
        "nm",
        "verify",
        "lipo thin --arch gfx90a -o out",
    ] {
        for (file, cause) in [
            ("cut", "runs past the end"),
            ("fill.hip", "no format that holds GPU code"),
            ("missing", "No such file"),
            ("pipe", "not a regular file"),
        ] {
            let ran = bench.hip(&format!("{verb} {file}")).failed();
            ran.assert_says(&[file, cause]);
            assert_eq!(ran.stdout, "");
        }
    }
    assert!(!bench.0.path("out").exists());
}
