//! Random programs of several files are the same from hip-build as from plain clang.
//!
//! `HIP_TEST_SEEDS=100..200` tries other programs than the usual ones. A failure keeps its project,
//! whose file `commands` has both builds. `HIP_TEST_FEATURES=lambdas_2,weak_function_5` then leaves
//! only those features in the program; `lambdas` stands for all of that kind.
//!
//! The reference is `-fgpu-rdc -c` for each file and one `--hip-link`, for clang 22 with
//! `-flto-partitions=1`. One program in eight has a mistake, which both builds must refuse. One in 25
//! includes HIP's real header, and the others a stand-in. Each is the first build of one library, so
//! this says nothing of caches, device libraries, modules or packs.

mod builds;
mod compare;
mod compare_tests;
mod features;
mod program;
mod settings;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use hip_tests::{Project, Toolchain, on_toolchains, seeds};
use program::Program;

const RAN: &str = "programs ran alike";
const REFUSED: &str = "programs with a mistake were refused by both";

/// How often each thing happened.
type Tally = BTreeMap<&'static str, usize>;

on_toolchains!([system, rocm6, rocm7, clang24]: programs_are_clangs);
fn programs_are_clangs(toolchain: Toolchain) {
    let seeds = seeds(0..2);
    let cores = thread::available_parallelism().unwrap().get();
    // Each worker compiles a build script of its own.
    let workers = cores.min(seeds.clone().count().div_ceil(4));
    let (left, tally, failed) = (
        Mutex::new(seeds.clone()),
        Mutex::default(),
        Mutex::default(),
    );
    thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| search(toolchain, &left, &tally, &failed));
        }
    });
    let (tally, failed) = (tally.into_inner().unwrap(), failed.into_inner().unwrap());
    println!("{toolchain:?}, seeds {seeds:?}: {tally:#?}");
    assert!(failed.is_empty(), "these seeds differ: {failed:?}");
    let [ran, refused] = [RAN, REFUSED].map(|what| tally.get(what).copied().unwrap_or(0));
    assert!(ran + refused > 0, "nothing was compared");
    assert!(ran >= seeds.count() / 2, "too few programs ran");
}

/// Takes seeds until none is left, and goes on after a failure.
fn search(
    toolchain: Toolchain,
    seeds: &Mutex<Range<u64>>,
    tally: &Mutex<Tally>,
    failed: &Mutex<Vec<u64>>,
) {
    let wanted = std::env::var("HIP_TEST_FEATURES").ok();
    let is_wanted = |label: &str| {
        let wanted = wanted.as_ref();
        wanted.is_none_or(|list| list.split(',').any(|it| is_called(label, it)))
    };
    let next_seed = || seeds.lock().unwrap().next();
    let mut reusable = None;
    while let Some(seed) = next_seed() {
        let program = Program::random(seed, toolchain, is_wanted);
        let checked = catch_unwind(AssertUnwindSafe(|| {
            // A panic drops the project, which then keeps its folder.
            let project = reusable.take();
            let mut project =
                project.unwrap_or_else(|| Project::fixture(toolchain, "differential"));
            let counts = check(&mut project, &program, seed);
            reusable = Some(project);
            counts
        }));
        let Ok(counts) = checked else {
            let features = program.features.join(",");
            eprintln!("that was seed {seed} of {toolchain:?}, with the features {features}\n");
            failed.lock().unwrap().push(seed);
            continue;
        };
        for (what, count) in counts {
            *tally.lock().unwrap().entry(what).or_default() += count;
        }
    }
}

/// Whether `name` is this label, such as `lambdas_2`, or its kind, `lambdas`.
fn is_called(label: &str, name: &str) -> bool {
    label == name || label.rsplit_once('_').is_some_and(|(kind, _)| kind == name)
}

fn check(project: &mut Project, program: &Program, seed: u64) -> Tally {
    let (toolchain, archs) = (project.toolchain(), &program.settings.archs);
    builds::write(project, program);
    let clangs = builds::with_clang(project, program);
    let build = builds::with_hip_build(project, program);
    let clangs = match clangs {
        Ok(executable) => executable,
        Err(ran) if ran.stderr.contains("PLEASE submit a bug report") => {
            println!("seed {seed} crashes {toolchain:?}'s own compiler");
            return [("programs crashed plain clang, and were not compared", 1)].into();
        }
        Err(ran) => {
            compare::assert_same_refusal(&build, &ran);
            if program.features.iter().any(|it| it.starts_with("mistake")) {
                return [(REFUSED, 1)].into();
            }
            println!("both refuse seed {seed} of {toolchain:?}: {}", ran.stderr);
            return [("other programs were refused by both", 1)].into();
        }
    };
    assert!(
        build.status.success(),
        "only hip-build refuses it: {}",
        *build
    );
    let ours = build.executable();

    let ran = compare::assert_same_values(toolchain, archs[0], &ours, &clangs);
    let recordings = [&ours, &clangs].map(|file| compare::record(toolchain, file));
    let [our_recording, clangs_recording] = &recordings;
    compare::assert_same_registrations(our_recording, clangs_recording, archs);
    let (mut equal, mut smaller, mut as_without_rdc) = (0, 0, 0);
    let without_rdc = || builds::without_rdc(project, program);
    for arch in archs {
        let counts =
            compare::assert_same_descriptors(our_recording, clangs_recording, arch, &without_rdc);
        if counts.smaller > 0 && *arch != archs[0] {
            compare::assert_same_values(toolchain, arch, &ours, &clangs);
        }
        equal += counts.equal;
        smaller += counts.smaller;
        as_without_rdc += counts.as_without_rdc;
    }
    if !ran.status.success() {
        println!("both programs of seed {seed} of {toolchain:?} stop early: {ran}");
        return [("programs stopped early alike", 1)].into();
    }
    let is_split = our_recording.bundles.len() > 1;
    let mut headers = build.report().precompiled.iter().flat_map(|it| &it.header);
    let precompiles = headers.any(|it| it.contains("common.h"));
    let groups = &build.report().groups;
    let has_lone_file = (groups.iter()).any(|it| it.files.len() + it.copies.len() == 1);
    let mut merges = groups.iter().flat_map(|it| &it.merges);
    let is_merged_for_price = merges.any(|it| it.cause.contains("copied too often"));
    let lines = || ran.stdout.lines();
    let errors = lines().filter(|it| !it.ends_with("status 0 0"));
    Tally::from([
        (RAN, 1),
        (
            "programs ran alike, in several link groups",
            is_split.into(),
        ),
        (
            "programs ran alike, with their own header precompiled",
            precompiles.into(),
        ),
        (
            "programs ran alike, on HIP's real header",
            program.settings.has_real_header.into(),
        ),
        (
            "programs ran alike, with a file that links alone",
            has_lone_file.into(),
        ),
        (
            "programs ran alike, with groups merged for their price",
            is_merged_for_price.into(),
        ),
        ("lines of values were equal", lines().count()),
        (
            "lines of values showed an error of the runtime",
            errors.count(),
        ),
        ("descriptors were equal", equal),
        ("descriptors reserved less in a smaller link", smaller),
        (
            "descriptors were those of a build without rdc",
            as_without_rdc,
        ),
    ])
}
