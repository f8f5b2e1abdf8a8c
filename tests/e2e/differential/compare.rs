//! What it means for hip-build's program to be clang's. A difference is a panic.
//!
//! Both must print the same on a simulated GPU, register the same names with the same sizes, and have
//! equal kernel descriptors and metadata. A file that links alone may have the descriptors of a build
//! without `-fgpu-rdc`. And a kernel that calls a function may reserve the most that any function in
//! its link needs, so a link group can need less. Running it shows that less is enough: the simulator
//! stops at any register or byte that a kernel has not reserved.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::Path;

use hip_tests::{Bundle, CodeObject, Descriptor, Kind, Ran, Recording, Registered, Run, Toolchain};

/// Of a compile's errors, hip-build must show one in clang's words. It rewords those of a link.
pub fn assert_same_refusal(ours: &Ran, clangs: &Ran) {
    assert!(!ours.status.success(), "only clang refuses it: {clangs}");
    assert!(!ours.stderr.contains("panicked at"), "{ours}");
    let lines = clangs.stderr.lines();
    let errors = lines.filter_map(|line| line.split_once(": error: "));
    let in_files: Vec<_> = errors.filter(|(place, _)| place.contains(':')).collect();
    assert!(
        in_files.is_empty() || in_files.iter().any(|(_, text)| ours.stderr.contains(text)),
        "the errors differ: {clangs}\n{ours}"
    );
}

/// Runs both programs on the simulated GPU, and returns how clang's ended.
pub fn assert_same_values(toolchain: Toolchain, arch: &str, ours: &Path, clangs: &Path) -> Ran {
    let [ours, clangs] = [ours, clangs].map(|it| toolchain.simulate(arch, it).try_run());
    let lines = ours.stdout.lines().zip(clangs.stdout.lines());
    let different: Vec<_> = lines
        .filter(|(ours, clangs)| ours != clangs)
        .map(|(ours, clangs)| format!("hip-build: {ours}\n    clang: {clangs}"))
        .collect();
    assert!(
        different.is_empty(),
        "the values differ:\n{}",
        different.join("\n")
    );
    assert!(
        (ours.status, &ours.stdout) == (clangs.status, &clangs.stdout),
        "the programs end differently: {ours}\n{clangs}"
    );
    clangs
}

/// With an argument, a program ends as soon as it has registered its code.
pub fn record(toolchain: Toolchain, executable: &Path) -> Recording {
    Recording::of(toolchain, toolchain.command(executable).arg("register"))
}

/// Both programs must register the same things, and the runtime must find the same ones of them.
pub fn assert_same_registrations(ours: &Recording, clangs: &Recording, archs: &[&str]) {
    let [ours, clangs] = [ours, clangs].map(|program| {
        let describe = |(name, all): (String, Vec<&Registered>)| {
            let is_found = |arch: &&&str| all.iter().all(|it| is_exported(program, it, arch));
            let found: Vec<_> = archs.iter().filter(is_found).collect();
            format!(
                "{:?} {name} {}, found on {found:?}",
                all[0].kind, all[0].details
            )
        };
        registrations(program)
            .into_iter()
            .map(describe)
            .collect::<Vec<_>>()
    });
    let only = |these: &[String], those: &[String]| {
        let missing = these.iter().filter(|it| !those.contains(it));
        missing.cloned().collect::<Vec<_>>()
    };
    assert!(
        ours == clangs,
        "the registrations differ:\nhip-build: {:#?}\nclang: {:#?}",
        only(&ours, &clangs),
        only(&clangs, &ours)
    );
}

/// How many of a program's kernels have which descriptor.
#[derive(Debug, Default, PartialEq)]
pub struct Descriptors {
    pub equal: usize,
    pub smaller: usize,
    pub as_without_rdc: usize,
}

/// Each kernel must have the descriptor that it has in clang's program, with two exceptions.
///
/// A file that links alone is optimised once, so its kernels may be those of `without_rdc`.
///
/// For a kernel that calls a function, the back end may reserve the most that any function in the
/// link needs, so a link group can need less. Such a kernel must have the same interface and reserve
/// no more of anything. The caller has to run it, since it is the simulator that checks that less is
/// enough: it stops at a register, or a byte of LDS or stack, that the kernel has not reserved.
pub fn assert_same_descriptors(
    ours: &Recording,
    clangs: &Recording,
    arch: &str,
    without_rdc: &dyn Fn() -> Vec<Bundle>,
) -> Descriptors {
    let without_rdc = LazyCell::new(without_rdc);
    let mut counts = Descriptors::default();
    let our_registrations = registrations(ours);
    for (name, registered) in registrations(clangs) {
        // The runtime keeps the first registration of an address.
        let (our, their) = (our_registrations[&name][0], registered[0]);
        let our_code = ours.bundles[our.bundle].code_object(arch);
        let their_code = clangs.bundles[their.bundle].code_object(arch);
        let Some(whole) = their_code.descriptor(&their.symbol) else {
            continue;
        };
        let split = our_code.descriptor(&our.symbol).unwrap();
        if split == whole {
            counts.equal += 1;
            continue;
        }
        if needs_less(&split, &whole)
            && our_code.definitions().len() < their_code.definitions().len()
            && makes_calls(their_code, &their.symbol)
        {
            counts.smaller += 1;
            continue;
        }
        let symbol = name.trim_end_matches('\'');
        let alone = without_rdc
            .iter()
            .filter_map(|it| it.code_object(arch).descriptor(symbol));
        let alone: Vec<_> = alone.collect();
        assert!(
            alone.contains(&split),
            "the descriptors of `{name}` for {arch} differ:\nhip-build: {split:?}\n    clang: {whole:?}\n    \
             alone: {alone:?}"
        );
        counts.as_without_rdc += 1;
    }
    counts
}

fn needs_less(split: &Descriptor, whole: &Descriptor) -> bool {
    let amounts = |it: &Descriptor| {
        let reserved = it.reserved;
        [
            reserved.lds,
            reserved.scratch,
            reserved.sgprs,
            reserved.vgprs,
        ]
    };
    let mut pairs = amounts(split).into_iter().zip(amounts(whole));
    split.interface == whole.interface && pairs.all(|(split, whole)| split <= whole)
}

fn makes_calls(code: &CodeObject, kernel: &str) -> bool {
    let instructions = &code.disassembly()[kernel];
    instructions.iter().any(|it| it.starts_with("s_swappc"))
}

/// The registrations of each host address, under a name that both builds agree on.
///
/// A file-local symbol ends in an ID of its file, which differs. Both link the files in one order,
/// so the order of their addresses tells apart those that share a name.
fn registrations(program: &Recording) -> BTreeMap<String, Vec<&Registered>> {
    let mut by_address = BTreeMap::<_, Vec<_>>::new();
    for item in &program.registered {
        by_address.entry(item.host_address).or_default().push(item);
    }
    let mut by_name = BTreeMap::new();
    for all in by_address.into_values() {
        let mut name = all[0].symbol.split('.').next().unwrap().to_owned();
        while by_name.contains_key(&name) {
            name.push('\'');
        }
        by_name.insert(name, all);
    }
    by_name
}

fn is_exported(program: &Recording, item: &Registered, arch: &str) -> bool {
    let suffix = if item.kind == Kind::Kernel { ".kd" } else { "" };
    let exported = program.bundles[item.bundle].code_object(arch).exported();
    exported.contains(&format!("{}{suffix}", item.symbol))
}
