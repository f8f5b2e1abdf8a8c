//! From `.hip` files to a program.

mod as_one_link;
mod basics;
mod errors;
mod flags;
mod instrumentation;
mod jobserver;
mod libraries;
mod link_groups;
mod link_work;
mod precompiled_headers;
mod precompiled_state;
mod real_hip;
mod reruns;
