//! The harness of the end-to-end tests: real toolchains, scratch Cargo projects, and judges that
//! need no GPU. Whatever goes wrong in it panics, and so fails the test.
//!
//! ```ignore
//! on_toolchains!(amd: a_kernel_registers);
//! fn a_kernel_registers(toolchain: Toolchain) {
//!     let project = Project::new(toolchain).with_shared_cache();
//!     project.hip("kernels/a.hip", "__global__ void fill(int* p) { *p = 1; }");
//!     let build = project.build();
//!     assert_eq!(build.jobs(JobKind::Device), ["kernels/a.hip gfx90a"]);
//!     let program = build.record();
//!     program.assert_complete(&["gfx90a"]);
//!     assert_eq!(program.kernels(), ["fill"]);
//! }
//! ```
//!
//! - A [`Project`] lies under `target/hip-tests/scratch`, and a failed test keeps it and prints its
//!   path. Its target folder starts with hip-build compiled, which `RUSTFLAGS` would undo.
//! - Take any toolchain but `System` through [`on_toolchains!`], which puts it into the test's name.
//!   `scripts/test` skips by that name, and by `sccache` in it.
//! - Parsing HIP's header costs over a second in each pass. `with_shared_cache` reuses other tests'
//!   precompiled headers. Tests that count jobs cannot, and start from the `light` fixture.
//! - A [`Probe`] launches kernels and reads variables by name, on a simulated GPU. Starting the runtime
//!   costs most of a second, so reuse one, and keep its `Project` alive.
//! - Use one arch and one toolchain unless more can matter. No test asserts on time.

mod command;
mod judge;
mod outcome;
mod places;
mod project;
mod random;
mod registry;
mod seed;
mod snapshot;
mod toolchain;

pub use command::{Ran, Run, cargo_hip, command};
pub use hip_toolchain::report::{Group, Job, JobKind, Report};
pub use judge::{
    Bundle, CodeObject, Descriptor, Event, Kind, Linker, Probe, Recording, Registered, Reserved,
    Words, assert_same_instructions, plain_name, pointer_in, preloadable, whole_program,
};
pub use outcome::Outcome;
pub use places::{files_under, fixture, repository, scratch_folder, toolchains};
pub use project::Project;
pub use random::seeds;
pub use registry::Registry;
pub use seed::seed_folder;
pub use snapshot::{assert_json_shape, assert_snapshot, json_shape};
pub use toolchain::Toolchain;
