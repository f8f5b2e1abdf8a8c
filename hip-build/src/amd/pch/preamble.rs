//! Finds the headers that a file includes before it does anything else.
//!
//! Only those can be precompiled: a macro or a declaration ahead of a header could alter it. The
//! scan understands a few plain forms of directive and stops at anything else.

use std::collections::HashMap;
use std::rc::Rc;

use hip_toolchain::support::files;

use crate::digest::Digest;
use crate::headers::SearchPath;
use crate::headers::directives::{self, HeaderName, Line};

pub const HIP_HEADER: &str = "hip/hip_runtime.h";

/// How clang's name for a file starts if a source on standard input includes it as `"./path"`.
/// Mapping this away gives `__FILE__` the value that it has in a plain compile.
pub const FROM_STANDARD_INPUT: &str = "././";

/// An included header.
#[derive(Clone, Debug)]
pub struct Header {
    /// The operand of an `#include` that finds it from standard input.
    pub operand: String,
    /// As the file's own `#include` names it.
    pub name: String,
    /// As the compiler spells it.
    pub path: String,
    /// Absolute and without links, so the same for every spelling.
    pub real_path: String,
}

/// Headers that a file includes first, in order.
#[derive(Clone, Debug, Default)]
pub struct Preamble {
    pub headers: Vec<Rc<Header>>,
    /// The files that have begun and not yet ended when the last header does.
    pub includers: Includers,
}

/// A precompiled header is made without these files, so its headers must not notice them.
#[derive(Clone, Debug, Default)]
pub struct Includers {
    pub real_paths: Vec<String>,
    /// Their include guards.
    pub guards: Vec<String>,
}

impl Preamble {
    /// An `#include` line for each header.
    pub fn source(&self) -> String {
        let mut source = String::new();
        for header in &self.headers {
            source.extend(["#include ", &header.operand, "\n"]);
        }
        source
    }

    /// The same for all spellings of the same headers.
    pub fn identity(&self) -> Digest {
        Digest::of_parts(self.headers.iter().map(|header| &header.real_path))
    }
}

/// How a file starts.
pub struct Start {
    /// HIP's header if that comes first, and otherwise empty. Clang puts a wrapper header ahead of
    /// every HIP file, so even an empty preamble is worth precompiling.
    pub base: Preamble,
    /// One for each other header of the file's leading includes, which ends with that header.
    pub longer: Vec<Preamble>,
}

/// One of a file's leading directives.
enum Step {
    Include {
        name: String,
        is_quoted: bool,
    },
    /// The `#ifndef` and `#define` of an include guard.
    Guard(String),
}

struct File {
    real_path: String,
    steps: Vec<Step>,
    is_guarded: bool,
}

/// Finds preambles, and reads each file only once for all passes.
#[derive(Default)]
pub struct Scanner {
    /// By absolute path.
    files: HashMap<String, Rc<File>>,
}

impl Scanner {
    pub fn scan(&mut self, search: &SearchPath, source: &str) -> Start {
        let mut scan = Scan {
            scanner: self,
            search,
            start: Start {
                base: Preamble::default(),
                longer: Vec::new(),
            },
            seen: Vec::new(),
        };
        scan.enter(source, Preamble::default());
        scan.start
    }
}

/// The walk through one source file and the user's headers that it starts with.
struct Scan<'a> {
    scanner: &'a mut Scanner,
    search: &'a SearchPath,
    start: Start,
    /// The real paths of the files met so far.
    seen: Vec<String>,
}

impl Scan<'_> {
    fn file(&mut self, path: &str) -> Rc<File> {
        let absolute = self.search.inputs.roots.locate(path);
        let known = self.scanner.files.entry(absolute);
        Rc::clone(known.or_insert_with_key(|path| Rc::new(read(path))))
    }

    /// `preamble` has what comes before the file.
    fn enter(&mut self, path: &str, mut preamble: Preamble) {
        let file = self.file(path);
        preamble.includers.real_paths.push(file.real_path.clone());
        for step in &file.steps {
            let (name, is_quoted) = match step {
                Step::Guard(guard) if preamble.includers.guards.contains(guard) => return,
                Step::Guard(guard) => {
                    preamble.includers.guards.push(guard.clone());
                    continue;
                }
                Step::Include { name, is_quoted } => (name, *is_quoted),
            };
            let Some(header) = self.resolve(name, is_quoted, path) else {
                return;
            };
            let is_new = !self.seen.contains(&header.real_path);
            self.seen.push(header.real_path.clone());
            let is_hip_header = name == HIP_HEADER;
            if is_new && !is_hip_header && !self.search.is_system(&header.path) {
                self.enter(&header.path, preamble.clone());
            }
            // The file still includes the header after its precompiled form, which must do nothing.
            let is_base =
                is_hip_header && preamble.headers.is_empty() && self.file(&header.path).is_guarded;
            preamble.headers.push(Rc::new(header));
            if is_new && is_base {
                self.start.base = preamble.clone();
            } else if is_new {
                self.start.longer.push(preamble.clone());
            }
        }
    }

    fn resolve(&mut self, name: &str, is_quoted: bool, includer: &str) -> Option<Header> {
        let by_search = self.search.resolve(HeaderName::Angled(name), "");
        let path = match is_quoted {
            true => self.search.resolve(HeaderName::Quoted(name), includer)?,
            false => by_search.clone()?,
        };
        // Included by its name, a header keeps its place in the search path, on which `#include_next`
        // and warnings depend. The path is used only where that name would find another file.
        let operand = if by_search.as_ref() == Some(&path) {
            format!("<{name}>")
        } else if path.starts_with('/') {
            format!("\"{path}\"")
        } else {
            format!("\"./{path}\"")
        };
        let is_plain = !operand[1..operand.len() - 1].contains(['"', '>', '\\', '\n', '\r']);
        is_plain.then(|| Header {
            operand,
            name: name.to_owned(),
            real_path: self.file(&path).real_path.clone(),
            path,
        })
    }
}

fn read(path: &str) -> File {
    let text = std::fs::read(path).unwrap_or_default();
    let mut lines = directives::lines(&text);
    let mut steps = Vec::new();
    while let Some(line) = lines.next() {
        match line {
            Line::PragmaOnce => {}
            Line::IfNotDefined(guard)
                if steps.is_empty() && lines.next() == Some(Line::DefineEmpty(guard)) =>
            {
                steps.push(Step::Guard(guard.to_owned()));
            }
            Line::Include(spelling @ (HeaderName::Quoted(name) | HeaderName::Angled(name))) => {
                steps.push(Step::Include {
                    name: name.to_owned(),
                    is_quoted: matches!(spelling, HeaderName::Quoted(_)),
                })
            }
            _ => break,
        }
    }
    File {
        real_path: files::real_path(path.into()).into_string(),
        steps,
        is_guarded: path.ends_with(HIP_HEADER) && directives::is_guarded(&text),
    }
}
