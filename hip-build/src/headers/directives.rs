//! Finds preprocessor directives in C++ source, without preprocessing it.

use hip_toolchain::support::PushAll;
use hip_toolchain::support::os::find;
use hip_toolchain::support::text::around;

/// The operand of an `#include` or a `__has_include`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderName<'a> {
    Quoted(&'a str),
    Angled(&'a str),
    /// A macro, as in `#include CONFIG`.
    Computed,
}

/// A line that is neither blank nor a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line<'a> {
    Include(HeaderName<'a>),
    PragmaOnce,
    IfNotDefined(&'a str),
    /// `#define NAME`, with no value.
    DefineEmpty(&'a str),
    /// Any other start of a conditional.
    If,
    Else,
    EndIf,
    Other,
}

/// The lines of a file. A line that is written in an unusual way is [`Line::Other`].
pub fn lines(source: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut rest = source.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(source);
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_ascii_start();
            if let Some(comment) = rest.strip_prefix(b"/*") {
                rest = &comment[find(comment, b"*/")? + 2..];
                continue;
            }
            let (line, after) = rest.split_at(logical_line_length(rest)?);
            rest = after;
            // To clang, a carriage return alone ends a line too.
            if line
                .windows(2)
                .any(|pair| pair[0] == b'\r' && pair[1] != b'\n')
            {
                return Some(Line::Other);
            }
            if !line.starts_with(b"//") {
                return Some(std::str::from_utf8(line).map_or(Line::Other, classify));
            }
        }
    })
}

/// The length of the first line, with the lines that backslashes join to it.
fn logical_line_length(text: &[u8]) -> Option<usize> {
    text.first()?;
    let mut length = 0;
    while let Some(newline) = find(&text[length..], b"\n") {
        let is_continued = text[length..][..newline].trim_ascii_end().ends_with(b"\\");
        length += newline + 1;
        if !is_continued {
            return Some(length);
        }
    }
    Some(text.len())
}

fn classify(line: &str) -> Line<'_> {
    let Some(directive) = line.strip_prefix('#') else {
        return Line::Other;
    };
    let (keyword, rest) = split_identifier(directive.trim_start());
    let rest = rest.trim_start();
    let (word, tail) = split_identifier(rest);
    match keyword {
        "include" => match header_name(rest.as_bytes()) {
            Some(name @ (HeaderName::Quoted(text) | HeaderName::Angled(text)))
                if is_blank(&rest[text.len() + 2..]) =>
            {
                Line::Include(name)
            }
            _ => Line::Other,
        },
        "pragma" if word == "once" && is_blank(tail) => Line::PragmaOnce,
        "ifndef" if is_blank(tail) => Line::IfNotDefined(word),
        "define" if is_blank(tail) => Line::DefineEmpty(word),
        "if" | "ifdef" | "ifndef" => Line::If,
        "else" | "elif" | "elifdef" | "elifndef" => Line::Else,
        "endif" if is_blank(rest) => Line::EndIf,
        _ => Line::Other,
    }
}

/// Whether the end of a line holds at most one comment, which ends on that line.
fn is_blank(tail: &str) -> bool {
    let tail = tail.trim();
    tail.is_empty()
        || tail.starts_with("//")
        || (tail.strip_prefix("/*"))
            .is_some_and(|rest| rest.split_once("*/").is_some_and(|(_, end)| end.is_empty()))
}

fn split_identifier(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    text.split_at(end.unwrap_or(text.len()))
}

fn header_name(text: &[u8]) -> Option<HeaderName<'_>> {
    let (&open, rest) = text.trim_ascii_start().split_first()?;
    let until = |close: &[u8]| {
        let name = std::str::from_utf8(&rest[..find(rest, close)?]).ok()?;
        (!name.is_empty() && !name.contains('\n')).then_some(name)
    };
    match open {
        b'"' => until(b"\"").map(HeaderName::Quoted),
        b'<' => until(b">").map(HeaderName::Angled),
        _ => Some(HeaderName::Computed),
    }
}

/// Whether `#pragma once` or an include guard covers the whole file.
pub fn is_guarded(source: &[u8]) -> bool {
    let mut lines = lines(source);
    match (lines.next(), lines.next()) {
        (Some(Line::PragmaOnce), _) => return true,
        (Some(Line::IfNotDefined(a)), Some(Line::DefineEmpty(b))) if a == b => {}
        _ => return false,
    }
    let mut depth = 1;
    while depth > 0 {
        match lines.next() {
            Some(Line::If | Line::IfNotDefined(_)) => depth += 1,
            Some(Line::EndIf) => depth -= 1,
            Some(Line::Else) if depth == 1 => return false,
            Some(_) => {}
            None => return false,
        }
    }
    lines.next().is_none()
}

/// A search for a header that a file's text may cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Search<'a> {
    pub name: HeaderName<'a>,
    /// Set for the `_next` forms, which pass over files that the plain forms would find.
    pub is_next: bool,
}

/// Every `#include`, `#import` and `#embed` in a file, even those in comments and skipped branches.
/// An operand that is written in an unusual way counts as [`HeaderName::Computed`].
pub fn includes(source: &[u8]) -> Vec<Search<'_>> {
    let mut searches = Vec::new();
    for keyword in ["include", "import", "embed"] {
        for (before, after) in around(source, keyword) {
            // `%:` is the digraph of `#`. A comment or a line splice may come before the keyword.
            let is_directive = matches!(
                before.trim_ascii_end(),
                [.., b'#'] | [.., b'%', b':'] | [.., b'#', b'\\']
            );
            let (after, is_next) = without_next(after);
            let name = header_name(after);
            let is_after_comment =
                before.trim_ascii_end().ends_with(b"*/") && name != Some(HeaderName::Computed);
            if is_directive || is_after_comment {
                searches.push_all(name.map(|name| Search { name, is_next }));
            }
        }
    }
    searches
}

/// Every header that a file asks about with `__has_include`.
pub fn probed_headers(source: &[u8]) -> impl Iterator<Item = Search<'_>> {
    around(source, "__has_include").filter_map(|(before, after)| {
        // Portable headers have `#define __has_include(x) 0` for compilers that lack it.
        if before.trim_ascii_end().ends_with(b"define") {
            return None;
        }
        let (after, is_next) = without_next(after);
        let name = header_name(after.trim_ascii_start().strip_prefix(b"(")?)?;
        Some(Search { name, is_next })
    })
}

fn without_next(after_keyword: &[u8]) -> (&[u8], bool) {
    match after_keyword.strip_prefix(b"_next") {
        Some(rest) => (rest, true),
        None => (after_keyword, false),
    }
}

/// Whether a file may depend on files that the compiler does not list: those that the assembler
/// reads, and those that `__has_embed` looks for.
pub fn uses_unlisted_files(source: &[u8]) -> bool {
    // In C++, `.include` can also be a member's name. In assembly, an escaped quote follows it.
    let is_assembly = |(_, after): (&[u8], &[u8])| after.trim_ascii_start().starts_with(b"\\\"");
    let is_probe = |(before, after): (&[u8], &[u8])| {
        after.trim_ascii_start().starts_with(b"(") && !before.trim_ascii_end().ends_with(b"define")
    };
    find(source, b".incbin").is_some()
        || around(source, ".include").any(is_assembly)
        || around(source, "__has_embed").any(is_probe)
}

#[cfg(test)]
mod tests {
    use super::HeaderName::*;
    use super::*;

    #[test]
    fn comments_hide_what_the_compiler_would_not_see() {
        let source = "\u{feff}/* #define A\n*/ // note \\\r\n#include <hidden>\n # include \"a.h\" // why\r\n\
                      #include <b> /* open\n";
        let seen: Vec<_> = lines(source.as_bytes()).collect();
        assert_eq!(seen, [Line::Include(Quoted("a.h")), Line::Other]);
    }

    #[test]
    fn only_a_guard_around_everything_counts() {
        let guarded = |text: &str| is_guarded(text.as_bytes());
        assert!(guarded("// x\n#pragma once\nint a;"));
        assert!(guarded(
            "#ifndef G\n#define G\n#if A\n#else\n#endif\n#endif /* G */\n// end"
        ));
        assert!(!guarded("#ifndef G\n#define G\n#endif\nint a;"));
        assert!(!guarded("#ifndef G\n#define G\n#else\nint a;\n#endif"));
        assert!(!guarded("#ifndef G\n#define H\n#endif"));
    }

    fn names_included(source: &[u8]) -> Vec<HeaderName<'_>> {
        includes(source).iter().map(|search| search.name).collect()
    }

    #[test]
    fn every_spelling_of_a_directive_is_found() {
        let source = b"%:include <a>\n#/* */include \"b\"\n#include /* */ <x>\n/* */ include it\n#import <c>\n#embed \"d\"";
        let expected = [Angled("a"), Quoted("b"), Computed, Angled("c"), Quoted("d")];
        assert_eq!(names_included(source), expected);
    }

    #[test]
    fn files_that_the_compiler_does_not_list_are_noticed() {
        assert!(uses_unlisted_files(br#"asm(".include \"macros.s\"");"#));
        assert!(uses_unlisted_files(br#"#if __has_embed ("table.bin")"#));
        assert!(!uses_unlisted_files(
            br#"set.include("x"); #ifdef __has_embed"#
        ));
    }

    #[test]
    fn includes_and_probes_are_found_anywhere() {
        let source = b"#ifdef __has_include\n#if __has_include (<a>) || __has_include(M)\n#  include_next \"b\"\n#include N";
        assert_eq!(
            probed_headers(source).map(|it| it.name).collect::<Vec<_>>(),
            [Angled("a"), Computed]
        );
        assert_eq!(names_included(source), [Quoted("b"), Computed]);
    }
}
