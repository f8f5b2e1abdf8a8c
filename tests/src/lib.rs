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

mod command;
mod judge;
mod outcome;
mod places;
mod project;
mod random;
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
pub use seed::seed_folder;
pub use snapshot::{assert_json_shape, assert_snapshot, json_shape};
pub use toolchain::Toolchain;
