//! Tells the user what went wrong in a kernel and where, and ends the program.

mod symbols;

use std::fmt::{Display, Write};

use symbols::{Frame, Symbolizer};

use crate::device;
use crate::execute::Cause;

/// The most frames that a report lists. A recursion can have thousands.
const MAX_FRAMES: usize = 16;

/// Where a fault happened.
pub struct Place {
    /// The address of the kernel's first instruction.
    pub entry: u64,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub pc: u64,
    pub mnemonic: Option<&'static str>,
    /// Of the calls that are under way, outermost first.
    pub return_addresses: Vec<u64>,
}

pub fn fault(cause: &Cause, place: &Place) -> ! {
    let symbolizer = Symbolizer::new();
    let frames_at = |address| {
        symbolizer
            .as_ref()
            .map_or(Vec::new(), |s| s.frames(address))
    };
    let kernel = frames_at(place.entry).pop().map(|frame| frame.function);
    let kernel = kernel.unwrap_or(format!("the one at {:#x}", place.entry));
    // A return address is just past its call.
    let callers = place
        .return_addresses
        .iter()
        .rev()
        .map(|address| address - 4);
    let frames = [place.pc].into_iter().chain(callers).flat_map(frames_at);
    let frames: Vec<Frame> = frames.take(MAX_FRAMES + 1).collect();
    device::stop(describe(cause, place, &kernel, &frames))
}

/// Reports a launch that hardware would not start.
pub fn refusal(reason: &dyn Display, descriptor: u64) -> ! {
    let name = Symbolizer::new().and_then(|symbolizer| symbolizer.kernel_described_at(descriptor));
    let name = name.unwrap_or(format!("described at {descriptor:#x}"));
    device::stop(format_args!(
        "the simulated {} cannot start the kernel {name}: {reason}",
        device::gpu()
    ))
}

fn describe(cause: &Cause, place: &Place, kernel: &str, frames: &[Frame]) -> String {
    let mut text = format!("on the simulated {}, {cause}", device::gpu());
    let mut line = |label: &str, value: &dyn Display| {
        let _ = write!(text, "\n{label:>13} {value}");
    };
    let triple = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
    line("kernel:", &kernel);
    line("block:", &triple(place.block));
    line("thread:", &triple(place.thread));
    if let Some(mnemonic) = place.mnemonic {
        line("instruction:", &mnemonic);
    }
    for (depth, frame) in frames.iter().enumerate() {
        match depth {
            0 => line("in:", frame),
            MAX_FRAMES => line("from:", &"..."),
            _ => line("from:", frame),
        }
    }
    if let Some(help) = cause.help() {
        line("help:", &help);
    }
    if frames.iter().all(|frame| frame.line.is_none()) {
        line(
            "help:",
            &"for source lines, build with HIP_BUILD_DEVICE_DEBUG=1, or outside hip-build with -g",
        );
    }
    text
}
