//! Runs the toolchain's programs, and identifies them for cache keys.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::discovery::{faults, llvm_libraries};
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{Error, ErrorKind, Result};

use crate::engine::inputs::Inputs;

/// Runs a tool and gives its warnings. `title` says what has failed if it does.
pub fn run(invocation: Invocation, kind: ErrorKind, title: &str) -> Result<String> {
    const SIGKILL: i32 = 9;
    let output = with_faster_malloc(invocation.clone()).run()?;
    let said = output.stdout.clone() + &output.stderr;
    if output.status.success() {
        return Ok(said);
    }
    let was_killed = output.signal() == Some(SIGKILL)
        || said.contains("command: Killed")
        || output.status.code() == Some(128 + SIGKILL);
    let error = if was_killed {
        Error::new(kind, format!("{title}: `{}` was killed\n{said}", invocation.program))
            .help("it probably ran out of memory: build with fewer jobs, as in `cargo build -j2`; finished jobs are kept")
    } else if output.signal().is_some() || said.trim().is_empty() {
        Error::new(
            kind,
            format!(
                "{title}: `{}` ended with {}\n{said}",
                invocation.program, output.status
            ),
        )
        .help(format!("the command was: {invocation}"))
    } else {
        Error::new(kind, format!("{title}\n{said}"))
    };
    Err(faults::with_remedies(error, &said))
}

/// Short compiler runs spend much of their time in page faults. Growing the heap in large steps of
/// huge pages avoids most. Other C libraries, and older glibc, ignore the variable.
fn with_faster_malloc(invocation: Invocation) -> Invocation {
    const NAME: &str = "GLIBC_TUNABLES";
    match std::env::var_os(NAME) {
        Some(_) => invocation,
        None => invocation.variable(
            NAME,
            Some("glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864"),
        ),
    }
}

/// Hashes and watches programs, with the LLVM libraries in which their code really is.
pub fn identify<'a>(inputs: &Inputs, programs: impl IntoIterator<Item = &'a Utf8Path>) -> Digest {
    let mut digests = Vec::new();
    for program in programs {
        let libraries = llvm_libraries(program);
        for file in std::iter::once(program).chain(libraries.iter().map(Utf8PathBuf::as_path)) {
            inputs.env.watch(file);
            digests.extend(inputs.snapshot.tool_digest(file.as_str()));
        }
    }
    Digest::of_parts(digests.iter().map(Digest::as_str))
}

/// Hashes and watches the files that a command line names, such as device libraries and plug-ins.
pub fn identify_named_files<'a>(
    inputs: &Inputs,
    words: impl IntoIterator<Item = &'a str>,
) -> Digest {
    let files = named_files(inputs, words);
    files.iter().for_each(|(path, _)| inputs.env.watch(path));
    Digest::of_parts(files.iter().map(|(_, digest)| digest.as_str()))
}

/// The absolute paths and identities of those files, the archives of `-L` and `-l` included.
pub fn named_files<'a>(
    inputs: &Inputs,
    words: impl IntoIterator<Item = &'a str>,
) -> Vec<(String, Digest)> {
    let words: Vec<&str> = words.into_iter().collect();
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
        .collect()
}
