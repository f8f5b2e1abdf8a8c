//! Both plug-ins have the same sources, and differ in one constant.

fn main() {
    hip_build::Build::new()
        .dir("../plugin")
        .include("../include")
        .define("STAMP", "2000")
        .compile("plugin");
}
