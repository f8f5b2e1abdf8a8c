//! The shape of each verb's JSON, which scripts depend on.

use hip_tests::{Toolchain, assert_json_shape, on_toolchains};

use super::Bench;

on_toolchains!([rocm7]: json_keeps_its_shape);
fn json_keeps_its_shape(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench.0.append(
        "fill.hip",
        "#ifdef __gfx90a__\n__global__ void only() {}\n#endif",
    );
    bench.clang("gfx90a,gfx1030", "-c fill.hip");
    bench.clang("gfx90a,gfx1030", "--offload-compress -c scale.hip");
    bench.tool("ar rc lib.a fill.o scale.o");
    for (verb, lines) in [
        ("inspect", &["fill.o", "lib.a --kernels"][..]),
        ("nm", &["lib.a"]),
        ("disasm", &["lib.a fill"]),
        ("verify", &["lib.a"]),
        (
            "lipo",
            &[
                "thin lib.a --arch gfx90a -o a",
                "extract fill.o --arch gfx90a -o b",
            ],
        ),
    ] {
        let run = |line| bench.hip(&format!("{verb} {line} --json")).json();
        let documents: Vec<_> = lines.iter().map(run).collect();
        assert_json_shape(verb, &Vec::from_iter(&documents));
    }
}
