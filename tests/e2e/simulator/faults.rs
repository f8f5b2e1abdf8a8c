//! A kernel that goes wrong stops the program, with a report of where.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use hip_tests::{Ran, Run, Toolchain, files_under, on_toolchains};
use rustix::process::{Pid, Signal, kill_process};

use super::cases::{Cases, archs_of};

/// Each case, its kernel, and what the report says of it.
const FAULTS: [(&str, &str, &str); 6] = [
    (
        "wild_store",
        "void demo::store<float>(float*, long)",
        "a write of 4 bytes at 0x",
    ),
    (
        "use_after_free",
        "load(int const*, int*)",
        "is outside every allocation",
    ),
    (
        "lds_overrun",
        "fill_shared(int*, int)",
        "at offset 12 overruns the block's 12 bytes of LDS",
    ),
    ("stack_overrun", "fill_local(int*, int)", "bytes of stack"),
    ("failed_assert", "insist(int)", "an assert failed"),
    ("deadlock", "deadlock_in_lds()", "a barrier cannot complete"),
];

#[track_caller]
fn assert_blames(ran: Ran, kernel: &str, cause: &str) -> Ran {
    assert_eq!(ran.status.code(), Some(70), "{ran}");
    let kernel = format!("kernel: {kernel}\n");
    ran.assert_says(&[cause, &kernel, "block: (2, 0, 0)", "thread: (70, 0, 0)"]);
    ran
}

on_toolchains!(amd: a_fault_names_its_kernel_thread_and_line);
fn a_fault_names_its_kernel_thread_and_line(toolchain: Toolchain) {
    let archs = archs_of(toolchain);
    let cases = Cases::build(toolchain, "faults", &archs, ".device_debug(true)");
    let source = cases.project.read("kernels/faults.hip");
    for arch in archs {
        for (case, kernel, cause) in FAULTS {
            let ran = assert_blames(cases.command(arch, &[case]).try_run(), kernel, cause);
            let is_marked = |line: &str| line.ends_with(&format!("// {case}"));
            let line = 1 + source.lines().position(is_marked).unwrap();
            ran.assert_says(&[&format!("simulated {arch}"), &format!("faults.hip:{line}:")]);
        }
        let ran = cases.command(arch, &["endless_recursion"]).try_run();
        assert_blames(ran, "recurse(int*, int)", "bytes of stack")
            .assert_says(&["from: descend(int volatile*, int)", "hipLimitStackSize"]);
    }
}

#[test]
fn a_run_that_stops_leaves_nothing_behind() {
    let cases = Cases::build(Toolchain::System, "faults", &["gfx90a"], "");
    let temporary = cases.project.write("../tmp/kept", "").path("../tmp");
    let command = |case| {
        let mut command = cases.command("gfx90a", &[case]);
        command.env("TMPDIR", &temporary).current_dir(&temporary);
        command
    };

    // It takes ten seconds to be reported, so it runs beside the others.
    let mut stall = command("stall");
    let stall = std::thread::spawn(move || stall.try_run());

    let ran = command("failed_assert").try_run();
    assert_blames(ran, "insist(int)", "limit > 5' failed")
        .assert_says(&["for source lines, build with HIP_BUILD_DEVICE_DEBUG=1"]);

    let ran = command("matrix_instruction").try_run().failed();
    ran.assert_says(&[
        "does not support the instruction v_mfma_f32_16x16x4f32",
        "kernel: multiply_matrices(float*)",
    ]);

    let mut endless = command("endless_kernel");
    let mut child = endless.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "spinning");
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));

    let stalled = stall.join().unwrap();
    assert_blames(
        stalled,
        "deadlock_in_vram(int*)",
        "unchanging device memory",
    );
    assert_eq!(files_under(&temporary), [temporary.join("kept")]);
}
