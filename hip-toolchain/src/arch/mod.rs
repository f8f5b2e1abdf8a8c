//! GPU architectures: their names, the known processors, and lists of them.

mod amd;
mod any;
mod filter;
mod list;
mod names;
mod nvidia;
mod origin;
mod platform;
mod products;
mod request;
mod target_id;

pub use amd::{PROCESSORS, Processor};
pub use any::Arch;
pub use filter::Filter;
pub use list::{Item, List, can_name_a_set};
pub(crate) use list::{Word, processors};
pub use names::{ALL, NATIVE};
pub use nvidia::{NVIDIA_PROCESSORS, NvidiaArch, NvidiaProcessor};
pub use origin::{ArchSource, Origin};
pub use platform::{Platform, platform_from_env};
pub use request::{Request, Wanted};
pub use target_id::TargetId;
