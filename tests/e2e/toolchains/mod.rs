//! Other people's installs, offload drivers and targets.

mod compilers;
mod drivers;
mod layouts;
mod targets;
mod tree;
