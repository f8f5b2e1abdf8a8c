//! What the verbs need from Cargo: its workspace, its configuration, and its builds.

pub mod child;
pub mod config;
mod features;
mod progress;
pub mod reports;
mod run;
mod storing;
mod workspace;

pub use features::Features;
pub use reports::Profile;
pub use run::{Built, Cargo, portable_list};
pub use storing::{own_reports, packages_to_build, warn_unless_published};
pub use workspace::{
    BUILD_DEPENDENCIES, Package, Selection, Workspace, current_dir, package_name, uses_hip_build,
};
