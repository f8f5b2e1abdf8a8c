//! Asks the preprocessor what a preamble holds, and whether a precompiled header would carry it over.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::Result;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::{CollectVec, SortedSet, files, os};

use super::content::{Content, STANDARD_OUTPUT, from_standard_input};
use super::obstacle::Obstacle;
use crate::amd::driver::{self, Pass};
use crate::digest::Digest;
use crate::engine::job::{Artifact, Context, KeyPart, Name, Outcome, Product};
use crate::session::{Job, Label};

/// A [`Summary`], as its fields with spaces between them.
const SUMMARY: Name = Name("summary");
/// In place of a summary, the text of an [`Obstacle`].
const OBSTACLE: Name = Name("obstacle");

/// A word that separates the parts of the preprocessor's output.
const MARK: &str = "hip_build_mark";

/// The preprocessor reports each use of a poisoned word, however it came about. That is the only
/// trace of the two pragmas, whose stack no precompiled header holds.
const POISON: &str = "#undef __BASE_FILE__
#undef __INCLUDE_LEVEL__
#pragma GCC poison push_macro pop_macro __BASE_FILE__ __INCLUDE_LEVEL__
";

/// Built-ins that show that a file was read through a precompiled header, which has a main file of
/// its own and knows its files by their absolute paths.
const REVEALING: [&str; 4] = [
    "__BASE_FILE__",
    "__INCLUDE_LEVEL__",
    "__builtin_FILE",
    "__builtin_source_location",
];

/// Pragmas that affect only the next statement or warnings, or whose state a precompiled header holds.
const HARMLESS: [&str; 19] = [
    "GCC diagnostic",
    "GCC ivdep",
    "GCC system_header",
    "GCC unroll",
    "GCC warning",
    "STDC",
    "clang diagnostic",
    "clang force_cuda_host_device",
    "clang fp contract",
    "clang loop",
    "clang system_header",
    "message",
    "nounroll",
    "omp atomic",
    "omp for",
    "omp parallel",
    "omp simd",
    "pack",
    "unroll",
];

/// Pragmas with a stack that a precompiled header does not hold, so which must be popped.
const STACKED: [&str; 2] = ["visibility", "attribute"];

/// What a preamble comes to.
#[derive(Debug, PartialEq, Eq)]
pub struct Summary {
    /// Of its tokens and macro definitions, in order. Preambles that agree in this can replace each other.
    pub digest: Digest,
    /// How many bytes of tokens its base has, and how many the other headers add.
    pub base_size: usize,
    pub extra_size: usize,
    /// Whether one of the user's headers has the word `template`.
    pub mentions_templates: bool,
}

pub fn job(pass: &Arc<Pass>, content: Content, base: &Content) -> Job {
    let label = Label::new(JobKind::Preprocess, &content.label, pass.arch.as_ref());
    let mut key = pass.key();
    key.push(KeyPart::new(
        "the preprocessed headers",
        content.digest(pass),
    ));
    key.push(KeyPart::new("the first header", base.digest(pass)));
    let (job_pass, base) = (Arc::clone(pass), base.source.clone());
    let work = move |context: &Context| {
        let depfile = context.scratch.join("out.d");
        let summary = run(&job_pass, &content.source, &base, &depfile)?;
        // Clang writes no depfile if a header is missing, and an empty list is never cached.
        let read = driver::files_read(&depfile).unwrap_or_default();
        let output = match summary {
            Ok(it) => {
                let digest = with_files(&job_pass, &it.digest, &read);
                let templates = read.iter().any(|path| mentions_templates(&job_pass, path));
                let text = format!("{digest} {} {} {templates}", it.base_size, it.extra_size);
                (SUMMARY, text)
            }
            Err(obstacle) => (OBSTACLE, obstacle.to_string()),
        };
        Ok(Product {
            outputs: vec![(output.0, Artifact::Bytes(output.1.into_bytes()))],
            ..job_pass.headers.track(None, &read, context.started)
        })
    };
    label.job(0, key, &pass.inputs, work)
}

fn mentions_templates(pass: &Pass, path: &str) -> bool {
    !pass.headers.is_toolchain_header(path)
        && std::fs::read(pass.inputs.roots.locate(path))
            .is_ok_and(|text| os::find(&text, b"template").is_some())
}

/// A header with `#pragma once` that gave nothing has still been used up, so the files count too.
fn with_files(pass: &Pass, digest: &Digest, read: &[String]) -> Digest {
    let roots = &pass.inputs.roots;
    let mut files = SortedSet::from_iter([digest.to_string()]);
    for path in read {
        files.insert(roots.portable(&roots.real_path(path)));
    }
    Digest::of_parts(&files)
}

/// The result of [`job`]. The inner error is the text of an [`Obstacle`].
pub fn load(outcome: &Outcome) -> Result<Result<Summary, String>> {
    let blob = match outcome.optional_output(SUMMARY) {
        Some(summary) => summary,
        None => outcome.output(OBSTACLE)?,
    };
    let text = blob.read_text()?;
    let parse = || {
        let mut fields = text.split(' ');
        Some(Summary {
            digest: Digest::parse(fields.next()?)?,
            base_size: fields.next()?.parse().ok()?,
            extra_size: fields.next()?.parse().ok()?,
            mentions_templates: fields.next()?.parse().ok()?,
        })
    };
    Ok(parse().ok_or(text))
}

/// Preprocesses `includes`, which start with `base`. They are read twice, since a file includes its
/// headers again after their precompiled form.
pub fn run(
    pass: &Pass,
    includes: &str,
    base: &str,
    depfile: &Utf8Path,
) -> Result<Result<Summary, Obstacle>> {
    let rest = includes.strip_prefix(base).unwrap_or(includes);
    let source = format!("{POISON}{base}{MARK}\n{rest}__COUNTER__\n{MARK}\n{includes}");
    let path = depfile.with_extension("hip");
    files::write(&path, source.as_bytes())?;
    let output = from_standard_input(pass, &path)
        .args([
            "-E",
            "-P",
            "-dD",
            "-w",
            "-ferror-limit=0",
            "-Wno-fatal-errors",
        ])
        .args([
            "-fcaret-diagnostics",
            "-fmessage-length=0",
            "-o",
            STANDARD_OUTPUT,
        ])
        .run()?;
    Ok(check_errors(&output.stderr).and_then(|()| summarize(&output.stdout)))
}

/// The only errors allowed are the poison's, as many about `pop_macro` as about `push_macro`.
fn check_errors(printed: &str) -> Result<(), Obstacle> {
    let mut pushed = 0;
    for error in printed.split("error: ").skip(1) {
        if !error.starts_with("attempt to use a poisoned identifier") {
            return Err(Obstacle::from_errors(&format!("error: {error}")));
        }
        check_builtins(error)?;
        // The message has the line in which the word was met.
        match (error.contains("push_macro"), error.contains("pop_macro")) {
            (true, false) => pushed += 1,
            (false, true) if pushed > 0 => pushed -= 1,
            _ => return Err(Obstacle::Pragma("pop_macro".to_owned())),
        }
    }
    match pushed {
        0 => Ok(()),
        _ => Err(Obstacle::Pragma("push_macro".to_owned())),
    }
}

fn check_builtins(text: &str) -> Result<(), Obstacle> {
    for name in REVEALING {
        if os::find(text.as_bytes(), name.as_bytes()).is_some() {
            return Err(Obstacle::Builtin(name));
        }
    }
    Ok(())
}

fn summarize(output: &str) -> Result<Summary, Obstacle> {
    let (mut all, mut tokens) = (String::new(), String::new());
    let (mut marks, mut base_size) = (0, 0);
    let mut pushed = [0; STACKED.len()];
    for line in output.split('\n') {
        let line = line.trim_ascii();
        match line.as_bytes() {
            [] => continue,
            _ if marks == 2 => return Err(Obstacle::NotGuarded),
            _ if line == MARK => {
                marks += 1;
                if marks == 1 {
                    base_size = tokens.len();
                }
                continue;
            }
            [b'#', b'p', ..] => check_pragma(line, &mut pushed)?,
            [b'#', ..] => {}
            _ => tokens.push_str(line),
        }
        all.push_str(line);
        all.push('\n');
    }
    if marks != 2 {
        return Err(Obstacle::from_errors(""));
    }
    check_builtins(&tokens)?;
    for (name, count) in STACKED.iter().zip(pushed) {
        if count != 0 {
            return Err(Obstacle::Pragma(format!("{name} push")));
        }
    }
    Ok(Summary {
        digest: Digest::of(all.as_bytes()),
        base_size,
        extra_size: tokens.len() - base_size,
        mentions_templates: false,
    })
}

/// `pushed` counts the pushes less the pops for each of [`STACKED`].
fn check_pragma(line: &str, pushed: &mut [i32]) -> Result<(), Obstacle> {
    let words = line
        .split([' ', '\t', '('])
        .filter(|it| !it.is_empty())
        .collect_vec();
    if let [_, "GCC" | "clang", kind, action, ..] = words[..] {
        if let Some(stack) = STACKED.iter().position(|name| *name == kind) {
            // An attribute's stack can have a name, as in `name.push`.
            pushed[stack] +=
                i32::from(action.ends_with("push")) - i32::from(action.ends_with("pop"));
            return Ok(());
        }
    }
    let pragma = words[1..].join(" ") + " ";
    let is_this = |name: &&str| {
        pragma
            .strip_prefix(name)
            .is_some_and(|it| it.starts_with(' '))
    };
    match HARMLESS.iter().any(is_this) {
        true => Ok(()),
        false => Err(Obstacle::Pragma(line["#pragma".len()..].trim().to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(base: &str, rest: &str, again: &str) -> Result<Summary, Obstacle> {
        summarize(&format!("{base}\n{MARK}\n{rest}\n{MARK}\n{again}\n"))
    }

    #[test]
    fn macros_count_for_the_digest_and_tokens_for_the_sizes() {
        let found = summary("int a;", "#define A 1\n\n  long b;", "").unwrap();
        assert_eq!((found.base_size, found.extra_size), (6, 7));
        let digest = |base, rest| summary(base, rest, "").unwrap().digest;
        assert_eq!(found.digest, digest("", "int a;\n#define A 1\nlong b;"));
        assert_ne!(found.digest, digest("", "int a;\n#define A 2\nlong b;"));
    }

    #[test]
    fn a_second_reading_must_give_nothing() {
        assert_eq!(summary("", "", "#undef assert"), Err(Obstacle::NotGuarded));
    }

    #[test]
    fn only_known_and_closed_pragmas_pass() {
        let obstacle = |text| summary("", text, "").err();
        let closed = "#pragma GCC visibility push(hidden)\n#pragma unroll 4\n#pragma pack(1)\n\
                      #pragma GCC visibility pop";
        assert_eq!(obstacle(closed), None);
        for (text, pragma) in [
            ("#pragma GCC visibility push(hidden)", "visibility push"),
            ("#pragma clang attribute n.push(a, b)", "attribute push"),
            ("#pragma redefine_extname a b", "redefine_extname a b"),
            ("#pragma packed", "packed"),
        ] {
            assert_eq!(obstacle(text), Some(Obstacle::Pragma(pragma.into())));
        }
    }

    #[test]
    fn each_pushed_macro_must_be_popped() {
        let error =
            |word| format!("a.h:1:9: error: attempt to use a poisoned identifier\n{word}\n");
        let (push, pop) = (error("push_macro(\"A\")"), error("pop_macro(\"A\")"));
        assert_eq!(check_errors(&format!("{push}{pop}")), Ok(()));
        assert!(check_errors(&push).is_err() && check_errors(&format!("{pop}{push}")).is_err());
        let builtin = Err(Obstacle::Builtin("__BASE_FILE__"));
        assert_eq!(check_errors(&error("f(__BASE_FILE__)")), builtin);
    }
}
