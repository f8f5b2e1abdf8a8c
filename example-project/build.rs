fn main() {
    hip_build::Build::new()
        .dir("kernels")
        .include("include")
        .bindings(true)
        .compile("kernels");
}
