//! AMD's own libraries, which lean on cross-lane operations, LDS and blocks that wait for each other.

use hip_tests::{Project, Run, Toolchain, on_toolchains};

/// Less than a block, several blocks, and dozens. None fills its last block.
const SIZES: [&str; 4] = ["1", "777", "20011", "200003"];

on_toolchains!([rocm6]: rocprim_and_rocthrust_agree_with_the_standard_library);
fn rocprim_and_rocthrust_agree_with_the_standard_library(toolchain: Toolchain) {
    let archs = ["gfx90a", "gfx1100"];
    let mut project = Project::fixture(toolchain, "simulator/algorithms").with_shared_cache();
    let program = project
        .env("HIP_ARCHS", archs.join(","))
        .build()
        .executable();
    for arch in archs {
        let agreed = toolchain.simulate(arch, &program).args(SIZES).run();
        assert_eq!(agreed.stdout.lines().count(), 6 * SIZES.len(), "{agreed}");
    }
}
