//! NVIDIA's fatbins.

use hip_tests::{Run, Toolchain, on_toolchains};

use super::{Bench, assert_prints, each, entries};

impl Bench {
    #[track_caller]
    fn nvcc(&self, line: &str) -> &Self {
        let nvcc = self.0.toolchain().root().join("cuda/bin/nvcc");
        self.0.command(nvcc).args(line.split_whitespace()).run();
        self
    }
}

on_toolchains!([nvidia]: machine_code_and_ptx_are_listed_and_checked, a_device_link_is_required);
fn machine_code_and_ptx_are_listed_and_checked(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench
        .0
        .write("k.cu", "__global__ void fill(int* p) { *p = 1; }");
    bench.nvcc(
        "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_86,code=compute_86 \
         -gencode=arch=compute_90a,code=sm_90a -c k.cu",
    );
    let inspected = bench.json("inspect k.o");
    assert_eq!(
        entries(&inspected),
        [
            "compute_86 _Z4fillPi",
            "sm_80 _Z4fillPi",
            "sm_90a _Z4fillPi"
        ]
    );
    assert_eq!(
        each(&inspected["archs"], "format"),
        ["cubin", "ptx", "cubin"]
    );
    assert_prints(&bench.hip("nm k.o --arch sm_80"), &["K  fill(int*)"]);

    let served = bench
        .hip("verify k.o --arch sm_80,sm_89,h100,sm_100,gfx90a")
        .succeeded();
    served.assert_says(&["sm_100 is served by PTX"]);
    assert!(!served.stderr.contains("sm_89"), "{served}");
    assert_eq!(bench.gaps("k.o --arch sm_75,sm_80"), ["missing-arch sm_75"]);
    assert_eq!(bench.gaps("k.o --arch gfx90a"), ["missing-arch gfx90a"]);

    bench
        .hip("lipo extract k.o --arch sm_90a -o k.cubin")
        .succeeded();
    assert_eq!(
        entries(&bench.json("inspect k.cubin")),
        ["sm_90a _Z4fillPi"]
    );
    assert_eq!(
        bench.gaps("k.cubin --arch sm_90+ptx"),
        ["missing-arch sm_90+ptx"]
    );
    bench
        .hip("lipo thin k.o --arch sm_80 -o out")
        .failed()
        .assert_says(&["nvprune"]);
}

fn a_device_link_is_required(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench.0.write(
        "k.cu",
        "__global__ void fill() {}\nint main() { fill<<<1, 1>>>(); }",
    );
    let archs = "-gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_80,code=compute_80";
    bench.nvcc(&format!("{archs} -dc k.cu"));
    assert!(bench.gaps("k.o")[0].starts_with("unlinked __cudaRegisterLinkedBinary"));

    // The linked fatbin has no PTX: the driver finds it in the relocatable one.
    let libraries = format!("-L{}", toolchain.root().join("cuda/lib").display());
    bench
        .nvcc(&format!("{archs} {libraries} k.o -o app"))
        .tool("strip app");
    assert_prints(&bench.hip("verify app"), &["serves sm_75, compute_80"]);
    assert_eq!(
        bench.gaps("app --arch sm_70,sm_75,sm_90"),
        ["missing-arch sm_70"]
    );
}
