//! Each test checks values that a kernel computed.

use std::env;
use std::ffi::c_int;
use std::time::Duration;

use example_project::signal::{self, Channel, RoundError};
use libloading::Library;

use crate::Verdict;
use crate::launch::{Launcher, VALUES, check, expect, expect_values, launch};

macro_rules! named {
    ($($(#[$when:meta])? $test:ident),+ $(,)?) => { &[$($(#[$when])? (stringify!($test), $test)),+] };
}

type Case = (&'static str, fn() -> Verdict);

pub const ALL: &[Case] = named![
    calls_across_files,
    function_pointers_across_files,
    variables_shared_by_files,
    a_static_of_an_inline_function_exists_once,
    calls_across_crates,
    a_variable_shared_by_crates,
    two_libraries_in_one_program,
    plugins_run_their_own_kernels,
    #[cfg(feature = "module")]
    a_module_loads,
    both_sides_of_a_channel_time_out,
];

unsafe extern "C" {
    fn launch_squares(values: *mut u32) -> c_int;
    fn launch_by_pointer(values: *mut u32) -> c_int;
    fn launch_add_weights(values: *mut u32) -> c_int;
    fn launch_copy_tally(values: *mut u32) -> c_int;
    fn launch_first_draw(values: *mut u32) -> c_int;
    fn launch_second_draw(values: *mut u32) -> c_int;
    fn launch_triangulars(values: *mut u32) -> c_int;
    fn launch_add_ten_each(values: *mut u32) -> c_int;
    fn launch_copy_counter(values: *mut u32) -> c_int;
    fn launch_left_multiples(values: *mut u32) -> c_int;
    fn launch_right_multiples(values: *mut u32) -> c_int;
    fn launch_stamp(values: *mut u32) -> c_int;
    safe fn set_weights(weights: &[u32; 4]) -> c_int;
    safe fn read_tally(tally: &mut u32) -> c_int;
}

fn calls_across_files() -> Verdict {
    expect_values(&launch(launch_squares)?, |i| i * i)
}

fn function_pointers_across_files() -> Verdict {
    expect_values(&launch(launch_by_pointer)?, |i| i.pow(2 + i % 2))
}

/// One file defines the variables, a second's kernel writes one, and a third's reads it.
fn variables_shared_by_files() -> Verdict {
    check(set_weights(&[1, 20, 300, 4000]))?;
    launch(launch_add_weights)?;
    let wanted = VALUES / 4 * 4321;
    expect_values(&launch(launch_copy_tally)?, |_| wanted)?;
    let mut tally = 0;
    check(read_tally(&mut tally))?;
    expect("the host's copy of the tally", tally, wanted)
}

fn a_static_of_an_inline_function_exists_once() -> Verdict {
    for (launcher, first) in [
        (launch_first_draw as Launcher, 0),
        (launch_second_draw, VALUES),
    ] {
        let mut tickets = launch(launcher)?;
        tickets.sort_unstable();
        expect_values(&tickets, |i| first + i)?;
    }
    Ok(())
}

fn calls_across_crates() -> Verdict {
    expect_values(&launch(launch_triangulars)?, |i| (0..=i).sum())
}

/// The library's kernel and ours add to its variable. Our kernel and its host code see both.
fn a_variable_shared_by_crates() -> Verdict {
    launch(gpu_counter::counter_add_one_each)?;
    launch(launch_add_ten_each)?;
    expect_values(&launch(launch_copy_counter)?, |_| 11 * VALUES)?;
    let mut total = 0;
    check(gpu_counter::counter_read(&mut total))?;
    expect("the library's copy of the total", total, 11 * VALUES)
}

fn two_libraries_in_one_program() -> Verdict {
    expect_values(&launch(launch_left_multiples)?, |i| 2 * i)?;
    expect_values(&launch(launch_right_multiples)?, |i| 3 * i)
}

fn plugins_run_their_own_kernels() -> Verdict {
    let load = |name: &str| -> Result<Library, Box<dyn std::error::Error>> {
        let path = env::current_exe()?.with_file_name(format!("libgpu_plugin_{name}.so"));
        // SAFETY: loading a plug-in only registers its kernels.
        Ok(unsafe { Library::new(path) }?)
    };
    let expect_stamp = |plugin: &Library, stamp: u32| {
        // SAFETY: the function passes its argument to a launcher.
        let launcher = unsafe { plugin.get::<Launcher>(b"plugin_stamp") }?;
        expect_values(&launch(*launcher)?, |i| stamp + i)
    };
    let (a, b) = (load("a")?, load("b")?);
    expect_stamp(&a, 1000)?;
    expect_stamp(&b, 2000)?;
    a.close()?;
    expect_stamp(&b, 2000)?;
    expect_stamp(&load("a")?, 1000)?;
    expect_values(&launch(launch_stamp)?, |i| 9000 + i)
}

#[cfg(feature = "module")]
fn a_module_loads() -> Verdict {
    // The module is loaded into the context that this leaves current.
    signal::launch_and_wait()?;
    expect_values(&crate::module::run(c"complements")?, |i| !i)
}

fn both_sides_of_a_channel_time_out() -> Verdict {
    let mut channel = Channel::open(1000)?;
    // This queues behind the polling kernel, so it returns only once that has given up.
    signal::launch_and_wait()?;
    let round = channel.round_trip(Duration::from_millis(50));
    expect("the round trip", round, Err(RoundError::TimedOut(1)))?;
    let outcome = channel.close()?;
    expect(
        "(answered, timed out)",
        (outcome.answered, outcome.timed_out),
        (0, 1),
    )
}
