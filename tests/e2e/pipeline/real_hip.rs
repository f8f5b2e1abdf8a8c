//! The things that real HIP programs do.

use hip_tests::{Kind, Project, Toolchain, on_toolchains, plain_name};

on_toolchains!(registrations: the_language_works_across_files);
fn the_language_works_across_files(toolchain: Toolchain) {
    let project = Project::fixture(toolchain, "real-hip").with_shared_cache();
    let program = project.build().record();
    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.ran.stdout, "7 42\n");
    assert_eq!(
        program.kernels(),
        [
            "accumulate",
            "call",
            "complain",
            "fill<int>",
            "publish",
            "reset",
            "twin",
            "twin"
        ]
    );
    assert_eq!(program.names(Kind::Variable), ["total", "weights"]);
    assert_eq!(program.names(Kind::Managed), ["visits"]);

    for variable in ["total", "weights", "visits"] {
        assert_eq!(program.copies_of(variable, "gfx90a"), 1, "{variable}");
        assert_eq!(program.bundle_of(variable), program.bundle_of("accumulate"));
    }
    assert_eq!(program.copies_of("own", "gfx90a"), 2);
    assert_eq!(program.bundle_of("call"), program.bundle_of("publish"));

    let launches = program.launches();
    let launched: Vec<_> = launches
        .iter()
        .map(|kernel| plain_name(&kernel.symbol))
        .collect();
    assert_eq!(
        launched,
        [
            "reset",
            "accumulate",
            "twin",
            "fill<int>",
            "twin",
            "fill<int>"
        ]
    );
    for (twin, constant) in [(launches[2], "0x1ef71ef7"), (launches[4], "0x41974197")] {
        let code = program.bundles[twin.bundle]
            .code_object("gfx90a")
            .disassembly();
        assert!(code[&twin.symbol].concat().contains(constant), "{code:#?}");
    }

    let complain = &program.bundles[program.bundle_of("complain")].bytes;
    for text in ["the neighbour has", "x > 0", "hidden_hostcall_buffer"] {
        assert!(
            String::from_utf8_lossy(complain).contains(text),
            "no `{text}`"
        );
    }
}

on_toolchains!([rocm6]: rocprim_and_rocthrust_work);
fn rocprim_and_rocthrust_work(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    project.hip(
        "kernels/prim.hip",
        "#include <rocprim/device/device_reduce.hpp>
         hipError_t sum(void* scratch, size_t& bytes, const float* in, float* out, size_t n) {
           return rocprim::reduce(scratch, bytes, in, out, n);
         }",
    );
    project.hip(
        "kernels/thrust.hip",
        "#include <thrust/device_ptr.h>
         #include <thrust/transform.h>
         __device__ float far(float);
         struct Far { __device__ float operator()(float x) const { return far(x); } };
         void apply(thrust::device_ptr<float> p, int n) { thrust::transform(p, p + n, p, Far()); }",
    );
    project.hip(
        "kernels/far.hip",
        "__device__ float far(float x) { return x + 1; }",
    );
    let program = project.build().record();
    program.assert_complete(&["gfx90a"]);
    for part in ["rocprim", "3Far"] {
        let has_part = program
            .registered
            .iter()
            .any(|item| item.symbol.contains(part));
        assert!(has_part, "no `{part}` in {:#?}", program.registered);
    }
}
