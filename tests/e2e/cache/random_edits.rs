//! After any sequence of edits, the archive is that of a clean build.
//!
//! `HIP_TEST_SEEDS=100..200` tries other sequences than the usual ones.

use std::collections::BTreeMap;

use fastrand::Rng;
use hip_tests::{Project, seeds};

use super::light;

const STEPS: usize = 15;
const FILES: usize = 4;
/// In the order of the search.
const HEADER_FOLDERS: [&str; 3] = ["kernels", "early", "include"];
const ARCH_LISTS: [&str; 3] = ["gfx90a", "gfx1030", "gfx90a gfx1030"];
/// What a kernel can store: some of these tie its file to others.
const EXPRESSIONS: [&str; 6] = ["1", "value", "pure()", "counter++", "in_header()", "FLAG"];

/// All that a build depends on. Few values are possible, so that earlier states come back.
#[derive(Clone, Debug, Default)]
struct State {
    /// The kernel files, by number.
    files: BTreeMap<usize, File>,
    /// The value in each folder's `value.h`. The last folder always has one.
    headers: [Option<u8>; 3],
    pure: u8,
    flag: u8,
    archs: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct File {
    expression: usize,
    on_host: u8,
    /// Keeps the precompiled HIP header from the file.
    has_early_define: bool,
    is_renamed: bool,
}

impl State {
    fn edit(&mut self, random: &mut Rng) {
        let number = random.usize(..FILES);
        match random.u8(..10) {
            0 => drop(self.files.remove(&number)),
            1 => self.headers[random.usize(..2)] = random.bool().then(|| random.u8(..3)),
            2 => self.headers[2] = Some(random.u8(..3)),
            3 => self.pure = random.u8(..3),
            4 if random.bool() => self.flag = random.u8(..2),
            4 => self.archs = random.usize(..ARCH_LISTS.len()),
            _ => self.files.entry(number).or_default().edit(random),
        }
    }

    fn sources(&self) -> BTreeMap<String, String> {
        let include = "#include <hip/hip_runtime.h>";
        let mut sources = BTreeMap::from([
            (
                "kernels/pure.hip".into(),
                format!(
                    "{include}\n__device__ int pure() {{ return {}; }}",
                    self.pure
                ),
            ),
            (
                "kernels/state.hip".into(),
                format!("{include}\n__device__ int counter;"),
            ),
        ]);
        for (folder, value) in HEADER_FOLDERS.iter().zip(self.headers) {
            let header = value.map(|value| format!("constexpr int value = {value};"));
            sources.extend(header.map(|text| (format!("{folder}/value.h"), text)));
        }
        sources.extend(self.files.iter().map(|(number, file)| file.source(*number)));
        sources
    }
}

impl File {
    fn edit(&mut self, random: &mut Rng) {
        match random.u8(..6) {
            0 => self.on_host = random.u8(..3),
            1 => self.has_early_define ^= true,
            2 => self.is_renamed ^= true,
            _ => self.expression = random.usize(..EXPRESSIONS.len()),
        }
    }

    fn source(self, number: usize) -> (String, String) {
        let early = if self.has_early_define {
            "#define EARLY"
        } else {
            ""
        };
        let text = format!(
            "{early}
             #include <hip/hip_runtime.h>
             #include \"value.h\"
             __device__ int pure();
             extern __device__ int counter;
             inline __device__ int in_header() {{ static int calls; return calls++; }}
             __global__ void kernel{number}(int* p) {{ *p = {}; }}
             int host{number}() {{ return {}; }}",
            EXPRESSIONS[self.expression], self.on_host
        );
        let prefix = if self.is_renamed { "z" } else { "a" };
        (format!("kernels/{prefix}{number}.hip"), text)
    }
}

/// Makes just the changes, so that untouched files keep their times.
fn apply(project: &mut Project, old: &BTreeMap<String, String>, state: &State) {
    let new = state.sources();
    for path in old.keys().filter(|path| !new.contains_key(*path)) {
        project.remove(path);
    }
    for (path, text) in new
        .iter()
        .filter(|(path, text)| old.get(*path) != Some(text))
    {
        project.write(path, text);
    }
    project.env("HIPFLAGS", format!("-DFLAG={}", state.flag));
    project.env("HIP_ARCHS", ARCH_LISTS[state.archs]);
}

fn follow(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut project = light();
    project
        .remove("kernels")
        .replace("build.rs", ".dir", r#".include("early").dir"#);
    if seed % 2 == 1 {
        project.env("HIP_BUILD_CACHE", project.path("../cache"));
    }
    let mut state = State {
        headers: [None, None, Some(0)],
        ..State::default()
    };
    (0..8).for_each(|_| state.edit(&mut random));
    let mut written = BTreeMap::new();
    for step in 0..STEPS {
        (0..random.u8(1..4)).for_each(|_| state.edit(&mut random));
        println!("seed {seed}, step {step}: {state:?}");
        apply(&mut project, &written, &state);
        written = state.sources();
        if random.u8(..6) == 0 {
            project
                .hip("kernels/broken.hip", "#error broken")
                .build_error();
            project.remove("kernels/broken.hip");
        }
        let build = project.build();
        project.assert_as_clean(&build);
    }
}

#[test]
fn random_edits_give_what_a_clean_build_gives() {
    seeds(0..2).for_each(follow);
}
