//! Builds the same kernels as a library and as a module.

fn main() {
    let mut build = hip_build::Build::new();
    build
        .files(["kernels/types.hip", "kernels/names.hip"])
        .bindings(true)
        .instantiate("sum_f32x3", "algebra::sum<float, 3>")
        .instantiate("sum_i64x2", "algebra::sum<long, 2>");
    if cfg!(feature = "halves") {
        build.file("kernels/halves.hip");
    }
    if cfg!(feature = "module") {
        build.compile_module("module");
    }
    build
        .file("kernels/launcher.hip")
        .instantiate("fill_privately", "fill_privately")
        .compile("library");
}
