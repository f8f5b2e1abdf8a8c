//! Other people's installs, offload drivers and targets.

mod builtins;
mod compilers;
mod drivers;
mod layouts;
mod self_check;
mod targets;
mod tree;
