//! The end-to-end tests: one binary, so that it is linked once, and one module for each topic.

mod binaries;
mod bindings;
mod cache;
mod daily;
mod differential;
mod example;
mod harness;
mod home;
mod linking;
mod nvidia;
mod pipeline;
mod prebuilt;
mod release;
mod scripts;
mod simulator;
mod toolchains;
