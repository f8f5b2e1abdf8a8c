//! Clang's own whole-program link, as the standard for what the kernels should be.

use std::collections::{BTreeMap, BTreeSet};

use super::plain_name;
use crate::{Project, Recording, Run, scratch_folder};

/// Instructions that only pad, wait or hint, and so follow addresses and scheduling.
const FILLERS: [&str; 5] = [
    "s_nop",
    "s_code_end",
    "s_waitcnt",
    "s_clause",
    "s_delay_alu",
];

/// How often a function has each opcode.
type Opcodes = BTreeMap<String, usize>;

/// Builds the project's `sources` the way clang does it unaided, and records that program.
/// They need not have a `main`.
#[track_caller]
pub fn whole_program(
    project: &Project,
    sources: &[&str],
    flags: &[&str],
    archs: &[&str],
) -> Recording {
    let toolchain = project.toolchain();
    let folder = scratch_folder();
    let (main, program) = (
        folder.path().join("main.cpp"),
        folder.path().join("program"),
    );
    std::fs::write(&main, "__attribute__((weak)) int main() {}").unwrap();
    toolchain
        .clang()
        .args(["-fgpu-rdc", "--hip-link", "-O3", "-std=c++17", "-fPIC"])
        .args(archs.iter().map(|arch| format!("--offload-arch={arch}")))
        .args(flags)
        .args(["-x", "hip"])
        .args(sources)
        .args(["-x", "c++"])
        .arg(main)
        .args(["-lamdhip64", "-Wl,--allow-shlib-undefined", "-o"])
        .arg(&program)
        .current_dir(project.root())
        .run();
    Recording::of(toolchain, &mut toolchain.command(program))
}

/// Checks that both programs have the same device functions, and that every copy of each has the
/// same instructions, but for their order and operands.
#[track_caller]
pub fn assert_same_instructions(ours: &Recording, reference: &Recording, arch: &str) {
    let (ours, reference) = (functions(ours, arch), functions(reference, arch));
    assert!(!reference.is_empty(), "the reference has no code");
    let names = |functions: &BTreeMap<String, _>| functions.keys().cloned().collect::<Vec<_>>();
    assert_eq!(names(&ours), names(&reference), "the functions for {arch}");
    for (name, bodies) in &ours {
        assert_eq!(
            bodies, &reference[name],
            "the opcodes of `{name}` for {arch}"
        );
    }
}

/// The distinct bodies that go by each plain name.
fn functions(program: &Recording, arch: &str) -> BTreeMap<String, BTreeSet<Opcodes>> {
    let mut functions = BTreeMap::<_, BTreeSet<_>>::new();
    for bundle in &program.bundles {
        for (symbol, instructions) in bundle.code_object(arch).disassembly() {
            let bodies = functions.entry(plain_name(&symbol)).or_default();
            bodies.insert(opcodes(&instructions));
        }
    }
    functions
}

fn opcodes(instructions: &[String]) -> Opcodes {
    let mut counts = Opcodes::new();
    for opcode in instructions
        .iter()
        .filter_map(|line| line.split(' ').next())
    {
        if !FILLERS.iter().any(|filler| opcode.starts_with(filler)) {
            *counts.entry(opcode.to_owned()).or_default() += 1;
        }
    }
    counts
}
