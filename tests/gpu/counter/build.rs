//! Exports `counter.h` and the code behind it.

fn main() {
    hip_build::Build::new()
        .dir("device")
        .include("../include")
        .export_include("include")
        .compile_device_library("gpu_counter");
}
