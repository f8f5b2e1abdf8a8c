//! Guesses from the text which source defines a template.
//!
//! That only saves a script from naming the file. The compiler refuses a wrong choice.

use camino::Utf8Path;
use hip_toolchain::support::text::around;
use hip_toolchain::{Error, ErrorKind, Result};

use super::library::Library;
use super::sources::{self, Source};
use crate::headers::directives::{self, HeaderName};

pub struct Finder<'a> {
    library: &'a Library,
    sources: &'a [Source],
    /// Each file that has been read: its real path, its text, and the first source that leads to it.
    files: Vec<(String, Vec<u8>, &'a String)>,
}

impl<'a> Finder<'a> {
    pub fn new(library: &'a Library, sources: &'a [Source]) -> Self {
        let files = Vec::new();
        Self {
            library,
            sources,
            files,
        }
    }

    /// Returns the first source that seems to define the kernel, by itself or in a header, or else the
    /// first that mentions it.
    pub fn source_for(&mut self, kernel: &str) -> Result<&'a String> {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        let head = kernel.split('<').next().unwrap_or_default().trim_end();
        let name = head.rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
        if self.files.is_empty() {
            for source in self.sources.iter().filter(|it| !sources::is_ir(&it.path)) {
                self.read(&self.library.roots.locate(&source.path), &source.path);
            }
        }
        let mut fallback = None;
        for (_, text, source) in self.files.iter().filter(|_| !name.is_empty()) {
            for (before, after) in around(text, name) {
                let is_in_name = |it: &u8| is_in_name(char::from(*it));
                if before.last().is_some_and(is_in_name) || after.first().is_some_and(is_in_name) {
                    continue;
                }
                let statement = before.rsplit(|it| b";{}".contains(it)).next();
                let has_body = after.iter().find(|it| b";{".contains(it)) == Some(&b'{');
                if has_body && statement.is_some_and(|it| around(it, "__global__").count() > 0) {
                    return Ok(source);
                }
                fallback.get_or_insert(*source);
            }
        }
        if let [only] = self.sources {
            return Ok(&only.path);
        }
        fallback.ok_or_else(|| {
            let message = format!("`instantiate` names `{kernel}`, and no source seems to define `{name}`");
            Error::new(ErrorKind::Config, message)
                .help("check its spelling, or call `instantiate` inside `file_with` for a file that has it")
        })
    }

    /// Adds a file and the headers that it includes from beside it or from the script's folders.
    fn read(&mut self, path: &str, source: &'a String) {
        let Ok(real) = Utf8Path::new(path).canonicalize_utf8().map(String::from) else {
            return;
        };
        let is_new = self.files.iter().all(|it| it.0 != real);
        let Some(Ok(text)) = is_new.then(|| std::fs::read(&real)) else {
            return;
        };
        let mut headers = Vec::new();
        for include in directives::includes(&text) {
            if let HeaderName::Quoted(header) | HeaderName::Angled(header) = include.name {
                headers.push(Utf8Path::new(path).with_file_name(header).into_string());
                for folder in &self.library.includes {
                    headers.push(self.library.roots.locate(&format!("{folder}/{header}")));
                }
            }
        }
        self.files.push((real, text, source));
        headers.iter().for_each(|it| self.read(it, source));
    }
}
