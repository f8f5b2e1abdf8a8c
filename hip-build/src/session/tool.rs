//! Runs the toolchain's programs, and identifies them for cache keys.

use camino::Utf8Path;
use hip_toolchain::discovery::{faults, llvm_libraries};
use hip_toolchain::support::PushAll;
use hip_toolchain::support::process::{Invocation, Output};
use hip_toolchain::{Error, ErrorKind, Result};

use crate::digest::Digest;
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
pub fn identify(inputs: &Inputs, programs: &[&Utf8Path]) -> Digest {
    let mut digests = Vec::new();
    for program in programs {
        let mut files = llvm_libraries(program);
        files.insert(0, program.to_path_buf());
        for file in &files {
            inputs.env.watch(file);
            digests.push_all(inputs.snapshot.tool_digest(file.as_str()));
        }
    }
    Digest::of_parts(digests.iter().map(Digest::as_str))
}

/// Hashes the files that a command line names, such as device libraries. Cargo watches them.
pub fn identify_named_files(inputs: &Inputs, words: &[&str]) -> Digest {
    let files = named_files(inputs, words);
    for (path, _) in &files {
        inputs.env.watch(path);
    }
    Digest::of_parts(files.iter().map(|(_, digest)| digest.as_str()))
}

/// The absolute path and digest of each existing file that `words` name, directly or by `-L` and `-l`.
pub fn named_files(inputs: &Inputs, words: &[&str]) -> Vec<(String, Digest)> {
    let (mut names, mut folders, mut libraries) = (Vec::new(), Vec::new(), Vec::new());
    for word in words {
        let value = word
            .rsplit('=')
            .next()
            .unwrap_or(word)
            .trim_start_matches('@');
        if !value.starts_with('-') && value.contains(['.', '/']) {
            names.push(value.to_owned());
        }
        folders.push_all(word.strip_prefix("-L"));
        libraries.push_all(word.strip_prefix("-l"));
    }
    for folder in &folders {
        for library in &libraries {
            names.push(format!("{folder}/lib{library}.a"));
        }
    }
    let mut files = Vec::new();
    for name in &names {
        let path = inputs.roots.locate(name);
        if let Some(digest) = inputs.snapshot.tool_digest(&path) {
            files.push((path, digest));
        }
    }
    files
}
