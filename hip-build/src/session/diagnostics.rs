//! Shows each compiler message once, however many passes print it.

use hip_toolchain::Error;
use hip_toolchain::support::SortedSet;

/// The distinct messages of many tool runs.
#[derive(Default)]
pub struct Diagnostics {
    /// The first line of each message in `text`.
    headlines: SortedSet<String>,
    text: String,
}

impl Diagnostics {
    /// Adds the messages of `output` that are new, and returns whether there were any.
    pub fn add(&mut self, output: &str) -> bool {
        let length_before = self.text.len();
        // Lines such as "In file included from" belong to the message after them.
        let mut include_stack = String::new();
        let mut is_new = None;
        for line in output.lines().filter(|line| !is_summary(line)) {
            if line.starts_with("In file included from ") {
                include_stack.extend([line, "\n"]);
                continue;
            }
            if is_headline(line) || is_new.is_none() {
                is_new = Some(self.headlines.insert(line.to_owned()));
            }
            if is_new == Some(true) {
                self.text.extend([&include_stack, line, "\n"]);
            }
            include_stack.clear();
        }
        self.text.len() > length_before
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

fn is_headline(line: &str) -> bool {
    !line.starts_with(' ')
        && [": error", ": warning", ": fatal error", ": remark"]
            .iter()
            .any(|mark| line.contains(mark))
}

/// Whether a line is blank, or a count such as "1 warning generated when compiling for gfx90a."
fn is_summary(line: &str) -> bool {
    line.trim().is_empty()
        || line.starts_with(|c: char| c.is_ascii_digit())
            && [
                " generated when compiling for ",
                " generated.",
                " detected in the compilation of ",
            ]
            .iter()
            .any(|words| line.contains(words))
}

/// Joins the errors of jobs that failed together. Each is a title line and then a tool's output.
pub fn merge(first: &Error, others: &[Error]) -> Error {
    let mut seen = Diagnostics::default();
    let mut message = String::new();
    let mut remedies = Vec::new();
    for error in std::iter::once(first).chain(others) {
        let (title, output) = error
            .message()
            .split_once('\n')
            .unwrap_or((error.message(), ""));
        let shown = seen.text().len();
        if seen.add(output) || message.is_empty() {
            message.extend([title, "\n", &seen.text()[shown..]]);
        }
        for remedy in error.remedies() {
            if !remedies.contains(&remedy) {
                remedies.push(remedy);
            }
        }
    }
    remedies
        .into_iter()
        .fold(Error::new(first.kind(), message), Error::help)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_of_several_passes_is_kept_once_with_its_context() {
        let shared = "In file included from a.hip:1:\nh.h:2:3: warning: unused\n    2 | int x;\nh.h:1:1: note: here\n";
        let mut diagnostics = Diagnostics::default();
        assert!(diagnostics.add(&format!(
            "{shared}1 warning generated when compiling for gfx90a.\n"
        )));
        assert!(!diagnostics.add(&format!(
            "{shared}1 warning generated when compiling for host.\n"
        )));
        assert!(diagnostics.add(&format!("{shared}a.hip:5:1: warning: other\n")));
        assert_eq!(
            diagnostics.text(),
            format!("{shared}a.hip:5:1: warning: other\n")
        );
    }
}
