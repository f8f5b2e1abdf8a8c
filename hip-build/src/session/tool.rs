//! Runs the toolchain's programs, and identifies them for cache keys.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::discovery::{faults, llvm_libraries};
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::process::{Invocation, Output};
use hip_toolchain::support::{CollectVec, PushAll};
use hip_toolchain::{Error, ErrorKind, Result};

use crate::engine::inputs::Inputs;

/// Runs a tool and returns its warnings. If it fails, `title` is the first line of the error.
pub fn run(invocation: Invocation, kind: ErrorKind, title: &str) -> Result<String> {
    let output = with_faster_malloc(invocation.clone()).run()?;
    let printed = output.stdout.clone() + &output.stderr;
    if output.status.success() {
        return Ok(printed);
    }
    let error = if was_killed(&output) {
        Error::new(kind, format!("{title}: `{}` was killed\n{printed}", invocation.program))
            .help("it probably ran out of memory: build with fewer jobs, as in `cargo build -j2`; finished jobs are kept")
    } else if output.signal().is_some() || printed.trim().is_empty() {
        Error::new(
            kind,
            format!(
                "{title}: `{}` ended with {}\n{printed}",
                invocation.program, output.status
            ),
        )
        .help(format!("the command was: {invocation}"))
    } else {
        Error::new(kind, format!("{title}\n{printed}"))
    };
    Err(faults::with_remedies(error, &printed))
}

/// The killed process may be the tool, a child of clang's driver, or a child of a wrapper script.
pub fn was_killed(output: &Output) -> bool {
    const SIGKILL: i32 = 9;
    output.signal() == Some(SIGKILL)
        || output.stderr.contains("command: Killed")
        || output.status.code() == Some(128 + SIGKILL)
}

/// Short compiler runs spend much of their time in page faults. Growing the heap in large steps of
/// huge pages avoids most. Other C libraries, and older glibc, ignore `GLIBC_TUNABLES`.
///
/// A user's own value is left alone. It cannot change a result, so Cargo need not watch it.
pub fn with_faster_malloc(invocation: Invocation) -> Invocation {
    const NAME: &str = "GLIBC_TUNABLES";
    match std::env::var_os(NAME) {
        Some(_) => invocation,
        None => invocation.variable(
            NAME,
            Some("glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864"),
        ),
    }
}

/// Hashes programs and the shared LLVM libraries that hold most of their code. Cargo watches them.
pub fn identify<'a>(inputs: &Inputs, programs: impl IntoIterator<Item = &'a Utf8Path>) -> Digest {
    let mut digests = Vec::new();
    for program in programs {
        let libraries = llvm_libraries(program);
        for file in std::iter::once(program).chain(libraries.iter().map(Utf8PathBuf::as_path)) {
            inputs.env.watch(file);
            digests.push_all(inputs.snapshot.tool_digest(file.as_str()));
        }
    }
    Digest::of_parts(digests.iter().map(Digest::as_str))
}

/// Hashes the files that a command line names, such as device libraries. Cargo watches them.
pub fn identify_named_files<'a>(
    inputs: &Inputs,
    words: impl IntoIterator<Item = &'a str>,
) -> Digest {
    let files = named_files(inputs, words);
    files.iter().for_each(|(path, _)| inputs.env.watch(path));
    Digest::of_parts(files.iter().map(|(_, digest)| digest.as_str()))
}

/// The absolute path and digest of each existing file that `words` name, directly or by `-L` and `-l`.
pub fn named_files<'a>(
    inputs: &Inputs,
    words: impl IntoIterator<Item = &'a str>,
) -> Vec<(String, Digest)> {
    let words = words.into_iter().collect_vec();
    let with_prefix = |prefix| {
        words
            .iter()
            .filter_map(move |word| word.strip_prefix(prefix))
    };
    let archives = with_prefix("-L")
        .flat_map(|folder| with_prefix("-l").map(move |name| format!("{folder}/lib{name}.a")));
    let values = words.iter().map(|word| {
        word.rsplit('=')
            .next()
            .unwrap_or(word)
            .trim_start_matches('@')
    });
    let names = values.filter(|name| !name.starts_with('-') && name.contains(['.', '/']));
    let paths = names
        .map(str::to_owned)
        .chain(archives)
        .map(|name| inputs.roots.locate(&name));
    paths
        .filter_map(|path| {
            inputs
                .snapshot
                .tool_digest(&path)
                .map(|digest| (path, digest))
        })
        .collect_vec()
}
