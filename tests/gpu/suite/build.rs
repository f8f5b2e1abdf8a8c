//! Builds several libraries and a module into one program.

fn with_harness() -> hip_build::Build {
    let mut build = hip_build::Build::new();
    build.include("../include");
    build
}

fn main() {
    with_harness().dir("kernels/calls").compile("calls");
    for (name, factor) in [("left", "2"), ("right", "3")] {
        with_harness()
            .dir("kernels/twin")
            .define("TWIN", name)
            .define("TWIN_LAUNCHER", format!("launch_{name}_multiples").as_str())
            .define("FACTOR", factor)
            .compile(name);
    }
    with_harness()
        .dir("../plugin")
        .define("STAMP", "9000")
        .compile("host");
    #[cfg(feature = "module")]
    with_harness()
        .dir("kernels/module")
        .compile_module("module");
}
