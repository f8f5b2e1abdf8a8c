//! Whatever befalls a build or its cache, the next build is right.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use hip_tests::{JobKind, Project, files_under, preloadable};
use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use walkdir::WalkDir;

use super::{NOTHING, light, rebuild};

/// Keeps a compiler busy for hours.
const ENDLESS: &str = "
constexpr int spin(int depth) { return depth ? spin(depth - 1) + spin(depth - 1) : 0; }
static_assert(spin(40) == 0);";

/// Starts `cargo build` in a process group of its own, as a shell would.
fn start(project: &Project) -> Child {
    let mut cargo = project.cargo_command(&["build"]);
    cargo
        .process_group(0)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// The processes that work in the project's folder and have `word` in their command line.
fn processes(project: &Project, word: &str) -> Vec<Pid> {
    let folder = project.root().canonicalize().unwrap();
    let is_wanted = |process: &Path| {
        let line = fs::read(process.join("cmdline")).unwrap_or_default();
        fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&folder))
            && String::from_utf8_lossy(&line).contains(word)
    };
    let all = fs::read_dir("/proc").unwrap().flatten();
    all.filter(|entry| is_wanted(&entry.path()))
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .collect()
}

/// Whether `condition` comes true within a time that no healthy machine needs.
fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > Duration::from_secs(60) {
            return false;
        }
        sleep(Duration::from_millis(5));
    }
    true
}

#[track_caller]
fn assert_all_end(project: &Project) {
    if !eventually(|| processes(project, "").is_empty()) {
        let survivors = processes(project, "");
        survivors
            .iter()
            .for_each(|pid| kill_process(*pid, Signal::KILL).unwrap_or_default());
        panic!("{survivors:?} outlived the build");
    }
}

fn start_endless(project: &Project) -> Child {
    project.hip("kernels/endless.hip", ENDLESS);
    let cargo = start(project);
    assert!(eventually(|| !processes(project, "endless.hip").is_empty()));
    cargo
}

fn patient() -> Project {
    let mut project = light();
    project.env("HIPFLAGS", "-fconstexpr-steps=2000000000");
    project
}

#[test]
fn no_compiler_outlives_a_cancelled_build() {
    let project = patient();
    let ways: [fn(&Project, Pid) -> rustix::io::Result<()>; 4] = [
        |_, cargo| kill_process_group(cargo, Signal::INT),
        |_, cargo| kill_process_group(cargo, Signal::KILL),
        |_, cargo| kill_process(cargo, Signal::KILL),
        |project, cargo| {
            let mut scripts = processes(project, "build-script-build").into_iter();
            let script = scripts.find(|pid| getpgid(Some(*pid)) == Ok(cargo));
            kill_process(script.unwrap(), Signal::KILL)
        },
    ];
    for cancel in ways {
        let mut cargo = start_endless(&project);
        cancel(&project, Pid::from_child(&cargo)).unwrap();
        assert_all_end(&project);
        assert!(!cargo.wait().unwrap().success());
    }
    project.assert_as_clean(&project.remove("kernels/endless.hip").build());
}

#[test]
fn a_compiler_killed_for_memory_is_explained() {
    let project = patient();
    let mut cargo = start_endless(&project);
    assert!(eventually(|| {
        for compiler in processes(&project, "endless.hip") {
            kill_process(compiler, Signal::KILL).unwrap_or_default();
        }
        cargo.try_wait().unwrap().is_some()
    }));
    let message = String::from_utf8(cargo.wait_with_output().unwrap().stderr).unwrap();
    assert!(
        message.contains("endless.hip") && message.contains("memory"),
        "{message}"
    );
    project.assert_as_clean(&project.hip("kernels/endless.hip", "").build());
}

#[test]
fn a_build_may_be_killed_at_any_moment() {
    const KILLS: u32 = 12;
    let mut project = light();
    project.env("HIP_BUILD_CACHE", project.path("../cache"));
    let first = project.build();
    let (clean, span) = (
        first.archive(),
        Duration::from_micros(first.report().duration_us),
    );
    let work = first.out_dir("app");
    for moment in 0..KILLS {
        project
            .remove("../cache")
            .remove(&work)
            .touch("kernels/a.hip");
        let mut cargo = start(&project);
        let has_begun = || !processes(&project, "build-script-build").is_empty();
        assert!(eventually(
            || has_begun() || cargo.try_wait().unwrap().is_some()
        ));
        sleep(span * moment / (KILLS - 2));
        kill_process_group(Pid::from_child(&cargo), Signal::KILL).unwrap_or_default();
        cargo.wait().unwrap();
        assert_all_end(&project);
        assert!(
            project.build().archive() == clean,
            "killed at moment {moment}"
        );
    }
}

#[test]
fn a_full_disk_fails_the_build_and_spoils_nothing() {
    let mut project = light();
    let first = project.build();
    let (clean, out_dir) = (first.archive(), first.out_dir("app"));
    project.env("FULL_PATH", format!("{}/", out_dir.display()));
    for room in [0, 500, 3000, 10_000, 100_000] {
        project.remove(&out_dir).touch("kernels/a.hip");
        project.env("LD_PRELOAD", preloadable(include_str!("full_disk.c")));
        project
            .env("FULL_AT", room.to_string())
            .build_error()
            .assert_says(&["No space left"]);
        assert!(!out_dir.join("libkernels.a").exists());
        assert!(
            project.unset("LD_PRELOAD").build().archive() == clean,
            "room for {room}"
        );
    }
}

#[test]
fn a_full_shared_cache_does_not_fail_the_build() {
    let mut project = light();
    let cache = project.path("../cache");
    project
        .env("HIP_BUILD_CACHE", &cache)
        .env("FULL_PATH", &cache)
        .env("FULL_AT", "100");
    let full = project
        .env("LD_PRELOAD", preloadable(include_str!("full_disk.c")))
        .build();
    project.unset("LD_PRELOAD").assert_as_clean(&full);
    project.assert_as_clean(&project.remove("target").build());
}

fn set_writable(folder: &Path, is_writable: bool) {
    for entry in WalkDir::new(folder).into_iter().flatten() {
        let mode = if is_writable { 0o755 } else { 0o555 };
        fs::set_permissions(entry.path(), Permissions::from_mode(mode)).unwrap();
    }
}

#[test]
fn a_read_only_cache_still_gives_hits() {
    let mut project = light();
    let cache = project.path("../cache");
    project.env("HIP_BUILD_CACHE", &cache).build();
    set_writable(&cache, false);
    let before = files_under(&cache);
    project
        .remove("target")
        .replace("include/value.h", "1", "2");
    thread::scope(|scope| {
        scope.spawn(|| {
            // Makes permissions bind root too, in the programs that this thread starts.
            remove_capability_from_bounding_set(CapabilitySet::DAC_OVERRIDE).ok();
            rebuild(&project, &["a.hip", "a.hip gfx90a"]);
        });
    });
    assert_eq!(
        files_under(&cache),
        before,
        "the cache was writable after all"
    );
    set_writable(&cache, true);
}

#[test]
fn damaged_entries_are_misses() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.fill(0),
        |bytes| {
            let middle = bytes.len() / 2;
            bytes
                .iter_mut()
                .skip(middle)
                .take(1)
                .for_each(|byte| *byte ^= 1);
        },
    ];
    for is_shared in [false, true] {
        let mut project = light();
        if is_shared {
            project.env("HIP_BUILD_CACHE", project.path("../cache"));
        }
        let first = project.build();
        let (clean, out_dir) = (first.archive(), first.out_dir("app"));
        let stored = || [files_under(&out_dir), files_under(project.path("../cache"))].concat();
        let mut random = fastrand::Rng::with_seed(1);
        // All files at once hides the results behind their damaged index, so also take some.
        for (damage, takes_all) in damages.iter().flat_map(|d| [(d, true), (d, false)]) {
            let chosen = stored()
                .into_iter()
                .filter(|_| takes_all || random.u8(..3) == 0);
            let chosen: Vec<PathBuf> = chosen.collect();
            for file in &chosen {
                let mut bytes = fs::read(file).unwrap();
                damage(&mut bytes);
                fs::write(file, bytes).unwrap();
            }
            let build = project.touch("kernels/a.hip").build();
            assert!(build.archive() == clean, "after damage to {chosen:#?}");
        }
        assert_eq!(
            project.touch("kernels/a.hip").build().all_jobs(),
            NOTHING,
            "it has healed"
        );

        // Only an edit makes a compiler read the precompiled headers.
        for file in stored()
            .iter()
            .filter(|file| file.metadata().unwrap().len() > 50_000)
        {
            let mut bytes = fs::read(file).unwrap();
            damages[3](&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        let edited = rebuild(
            project.replace("include/value.h", "1", "2"),
            &["a.hip", "a.hip gfx90a"],
        );
        assert_eq!(edited.jobs(JobKind::Precompile).len(), 2);
    }
}

#[test]
fn entries_of_another_format_are_left_alone() {
    let mut project = light();
    project.env("HIP_BUILD_CACHE", project.path("../cache"));
    let first = project.build().all_jobs();
    project.rename("../cache/hip-build-cache-v1", "../cache/hip-build-cache-v0");
    let older = files_under(project.path("../cache"));
    project.env("HIP_BUILD_CACHE_SIZE", "1K").remove("target");
    assert_eq!(project.build().all_jobs(), first);
    assert!(older.iter().all(|file| file.exists()));
}

#[test]
fn eight_builds_share_one_cache() {
    let mut project = light();
    let variant = |project: &Project, number: usize| {
        let checkout = project.checkout();
        checkout.replace("include/value.h", "1", &(number % 2).to_string());
        checkout
    };
    let clean = [0, 1].map(|number| variant(&project, number).build().archive());
    // With the small limit, builds evict what others are using.
    for limit in ["1G", "100K"] {
        project.env("HIP_BUILD_CACHE", project.path(format!("../cache-{limit}")));
        project.env("HIP_BUILD_CACHE_SIZE", limit);
        let checkouts: Vec<_> = (0..8).map(|number| variant(&project, number)).collect();
        thread::scope(|scope| {
            for (checkout, clean) in checkouts.iter().zip(clean.iter().cycle()) {
                scope.spawn(move || assert!(checkout.build().archive() == *clean));
            }
        });
    }
    project
        .env("HIP_BUILD_CACHE", project.path("../cache-1G"))
        .unset("HIP_BUILD_CACHE_SIZE");
    assert_eq!(project.build().all_jobs(), NOTHING);
}
