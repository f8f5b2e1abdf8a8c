//! The real runtime's services work on the simulated GPU, and damaged code does not.

use std::fs;
use std::ops::Range;

use hip_tests::{Run, Toolchain, on_toolchains};
use object::{Object, ObjectSection, ObjectSymbol};

use super::cases::{Cases, archs_of};

on_toolchains!(amd: the_runtimes_services_work);
fn the_runtimes_services_work(toolchain: Toolchain) {
    let archs = archs_of(toolchain);
    let cases = Cases::build(toolchain, "runtime", &archs, "");
    let names = [
        "host_rounding_mode",
        "device_heap",
        "clocks_and_events",
        "streams",
        "three_dimensions",
        "large_copies",
        "managed_memory",
        "cooperative_grid",
        "printing",
    ];
    for arch in archs {
        let ran = cases.command(arch, &names).run();
        let mut lines: Vec<_> = ran.stdout.lines().collect();
        lines.sort();
        let expected = [0, 1].map(|block| format!("block {block} of two: 2.50 1099511627776"));
        assert_eq!(lines, expected, "{ran}");
    }
}

/// Where a symbol of a code object lies in the program's file.
fn find_symbol(program: &[u8], name: &str) -> Range<usize> {
    const AMDGPU_HSA_ELF: &[u8] = b"\x7fELF\x02\x01\x01\x40";
    let mut starts = (0..program.len()).filter(|at| program[*at..].starts_with(AMDGPU_HSA_ELF));
    let found = starts.find_map(|start| {
        let aligned = program[start..].to_vec();
        let code = object::File::parse(&*aligned).ok()?;
        let symbol = code.symbol_by_name(name)?;
        let section = code.section_by_index(symbol.section_index()?).ok()?;
        let at = start + (section.file_range()?.0 + symbol.address() - section.address()) as usize;
        Some(at..at + symbol.size() as usize)
    });
    found.unwrap()
}

#[test]
fn damaged_code_fails() {
    const KERNEL: &str = "_Z14number_threadsPj";
    const S_BARRIER: [u8; 4] = 0xbf8a_0000_u32.to_le_bytes();
    const S_NOP: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();
    /// Of `compute_pgm_rsrc1` in a descriptor. Its low six bits count the vector registers.
    const RSRC1_OFFSET: usize = 48;

    let toolchain = Toolchain::System;
    let cases = Cases::build(toolchain, "runtime", &archs_of(toolchain), "");
    let sound = fs::read(&cases.program).unwrap();
    // The first code object that has the kernel is for the first arch.
    let arch = "gfx906";
    let (code, descriptor) = (KERNEL.to_owned(), format!("{KERNEL}.kd"));
    let [code, descriptor] = [code, descriptor].map(|name| find_symbol(&sound, &name));
    let run_with = |damage: &dyn Fn(&mut [u8])| {
        let mut bytes = sound.clone();
        damage(&mut bytes);
        fs::write(&cases.program, bytes).unwrap();
        cases.command(arch, &["three_dimensions"]).try_run()
    };
    run_with(&|_| {}).succeeded();

    let ran = run_with(&|bytes| bytes[code.start..][..4].fill(0xff)).failed();
    ran.assert_says(&[
        "0xffffffff is no instruction",
        "number_threads(unsigned int*)",
    ]);

    let ran = run_with(&|bytes| {
        let mut words = bytes[code.clone()].chunks_exact_mut(4);
        words
            .find(|word| *word == S_BARRIER)
            .unwrap()
            .copy_from_slice(&S_NOP);
    });
    ran.failed().assert_says(&["is outside every allocation"]);

    let ran = run_with(&|bytes| bytes[descriptor.start + RSRC1_OFFSET] &= !0x3f).failed();
    ran.assert_says(&["reserves too few registers for v4"]);

    let ran = run_with(&|bytes| bytes[descriptor.start + 16..][..8].fill(0x10)).failed();
    ran.assert_says(&["leads to no code"]);

    let ran = run_with(&|bytes| {
        let name = format!("{KERNEL}.kd\0");
        for at in 0..bytes.len() {
            if bytes[at..].starts_with(name.as_bytes()) {
                bytes[at + 4] = b'N';
            }
        }
    });
    assert!(!ran.status.success(), "{ran}");

    fs::write(&cases.program, &sound).unwrap();
    let ran = cases.command("gfx90a", &["three_dimensions"]).try_run();
    ran.failed().assert_says(&["hipErrorNoBinaryForGpu"]);
}
