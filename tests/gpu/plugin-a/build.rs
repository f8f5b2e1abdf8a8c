//! Both plug-ins have the same sources, and differ in one constant.

fn main() {
    hip_build::Build::new()
        .dir("../plugin")
        .include("../include")
        .define("STAMP", "1000")
        .compile("plugin");
}
