fn main() {
    hip_build::Build::new()
        .dir("device")
        .export_include("include")
        .compile_device_library("example_random");
}
