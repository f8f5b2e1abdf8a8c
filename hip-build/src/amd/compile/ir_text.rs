//! Edits a module as LLVM's textual IR.

use std::ops::Range;

use camino::Utf8Path;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, files, sort, sort_by};
use hip_toolchain::{ErrorKind, Result};

use crate::session::tool;

/// Has `converter` turn bitcode into text, and what `change` makes of that back into bitcode.
pub fn edit(
    converter: &Invocation,
    input: &Utf8Path,
    output: &Utf8Path,
    change: &mut dyn FnMut(&str) -> String,
) -> Result<()> {
    let convert = |mode: &str, from: &Utf8Path, to: &Utf8Path| {
        let clang = (converter.clone()).args([mode, from.as_str(), "-o", to.as_str()]);
        tool::run(clang, ErrorKind::Compile, "clang did not convert it").map(drop)
    };
    let text_file = output.with_extension("ll");
    convert("-S", input, &text_file)?;
    let changed = change(&String::from_utf8_lossy(&files::read(&text_file)?));
    files::write(&text_file, changed.as_bytes())?;
    convert("-c", &text_file, output)
}

/// The same module with other names for some symbols and their COMDATs. Takes the old and new names.
pub fn renamed(text: &str, names: &[(String, String)]) -> String {
    let mut text = text.to_owned();
    for (old, new) in names {
        for sigil in ['@', '$'] {
            let (old, new) = (spelled(sigil, old), spelled(sigil, new));
            let (mut result, mut copied) = (String::new(), 0);
            for (at, _) in text.match_indices(&old) {
                let line = &text[text[..at].rfind('\n').map_or(0, |it| it + 1)..at];
                // A quote inside a string is written as `\22`.
                let is_in_string = line.matches('"').count() % 2 == 1;
                let is_whole =
                    !line.ends_with(is_in_name) && !text[at + old.len()..].starts_with(is_in_name);
                if is_whole && !is_in_string {
                    result.extend([&text[copied..at], &new]);
                    copied = at + old.len();
                }
            }
            text = result + &text[copied..];
        }
    }
    text
}

pub fn remove_variable(text: &mut String, name: &str) {
    if let Some((start, rest)) = find_variable(text, name) {
        text.drain(start..rest.end);
    }
}

/// Lets a link keep any one definition of a `__constant__` variable, and returns its type and value.
/// Returns `None` for any other variable, and for a value that has an address in it.
pub fn merge_constant(text: &mut String, name: &str) -> Option<String> {
    let (_, rest) = find_variable(text, name)?;
    let (_, value) = text[rest.clone()].split_once("addrspace(4) externally_initialized ")?;
    let value = value.split(", !dbg ").next()?.to_owned();
    text.insert_str(rest.start, "weak_odr ");
    (!value.contains(" @")).then_some(value)
}

/// Where a variable's line starts, and the range of all that follows its `=`.
fn find_variable(text: &str, name: &str) -> Option<(usize, Range<usize>)> {
    let head = format!("\n{} = ", spelled('@', name));
    let start = text.find(&head)?;
    let rest = start + head.len();
    Some((start, rest..rest + text[rest..].find('\n')?))
}

/// A name as LLVM prints it.
fn spelled(sigil: char, name: &str) -> String {
    let is_plain = |c: char| is_in_name(c) && c != '$';
    if name.chars().all(is_plain) && !name.starts_with(|c: char| c.is_ascii_digit()) {
        return format!("{sigil}{name}");
    }
    let mut quoted = format!("{sigil}\"");
    for byte in name.bytes() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => quoted.push(byte.into()),
            _ => quoted += &format!("\\{byte:02X}"),
        }
    }
    quoted + "\""
}

pub fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$' | '-')
}

/// The same module, with its symbols and the elements of the named `arrays` sorted by name.
pub fn sorted(text: &str, arrays: &[&str]) -> String {
    let (mut head, mut tail) = (String::new(), String::new());
    let (mut variables, mut functions) = (Vec::new(), Vec::new());
    let mut lines = text.split_inclusive('\n');
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix('@').map(name_at) {
            let rewritten = arrays.contains(&name).then(|| with_sorted_elements(line));
            variables.push((name, rewritten.flatten().unwrap_or_else(|| line.to_owned())));
        } else if line.starts_with("declare ") || line.starts_with("define ") {
            let mut function = line.to_owned();
            if line.starts_with("define ") {
                function.extend(lines.by_ref().take_while(|line| *line != "}\n"));
                function.push_str("}\n");
            }
            let name = line.split_once('@').map_or("", |(_, rest)| name_at(rest));
            functions.push((name, function));
        } else if line.starts_with('!') || line.starts_with("attributes ") {
            tail.push_str(line);
        } else {
            head.push_str(line);
        }
    }
    for mut symbols in [variables, functions] {
        // Unnamed symbols, such as `@0`, must stay in the order of their numbers. The sort is stable.
        let key = |name| str::parse::<u64>(name).is_err().then_some(name);
        sort_by(&mut symbols, &|a, b| key(a.0).cmp(&key(b.0)));
        head.extend(symbols.into_iter().map(|(_, text)| text));
    }
    head + &tail
}

fn name_at(text: &str) -> &str {
    text.split([' ', '(']).next().unwrap_or(text)
}

/// Sorts the list in a line like `@name = ... [N x ptr] [ptr @a, ptr @b] ...`. Returns `None` for any
/// other line, and where a quoted name has a comma that would be taken for a separator.
fn with_sorted_elements(line: &str) -> Option<String> {
    let (before, rest) = line.split_once("] [")?;
    let (list, after) = rest.rsplit_once(']')?;
    let mut elements = list.split(", ").collect_vec();
    let is_whole = |element: &&str| element.matches('"').count() % 2 == 0;
    elements.iter().all(is_whole).then_some(())?;
    sort(&mut elements);
    Some(format!("{before}] [{}]{after}", elements.join(", ")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_new_name_replaces_whole_symbols_outside_strings() {
        let text = "$f = comdat any\n@s = constant [3 x i8] c\"@f \"\n@t = constant ptr @\"\\C3\\B6\"\n\
            define void @f() comdat($f) {\n  call void @f2()\n  call void @f()\n}\n";
        let names = [("f", "f.1"), ("ö", "o")].map(|(old, new)| (old.to_owned(), new.to_owned()));
        let expected = "$f.1 = comdat any\n@s = constant [3 x i8] c\"@f \"\n@t = constant ptr @o\n\
            define void @f.1() comdat($f.1) {\n  call void @f2()\n  call void @f.1()\n}\n";
        assert_eq!(super::renamed(text, &names), expected);
    }

    #[test]
    fn only_named_symbols_and_the_given_sets_are_sorted() {
        let text = "target triple = \"t\"\n\
            @set = global [2 x ptr] [ptr @g, ptr @f], section \"s\"\n\
            @9 = constant i8 0\n@10 = constant i8 1\n\
            @list = global [2 x ptr] [ptr @g, ptr @f]\n\
            define void @g() #0 {\n  ret void\n}\n\
            declare void @f()\n\
            attributes #0 = { cold }\n";
        let expected = "target triple = \"t\"\n\
            @9 = constant i8 0\n@10 = constant i8 1\n\
            @list = global [2 x ptr] [ptr @g, ptr @f]\n\
            @set = global [2 x ptr] [ptr @f, ptr @g], section \"s\"\n\
            declare void @f()\n\
            define void @g() #0 {\n  ret void\n}\n\
            attributes #0 = { cold }\n";
        assert_eq!(super::sorted(text, &["set"]), expected);
    }

    #[test]
    fn a_set_with_a_comma_in_a_name_stays_as_it_is() {
        let text = "@set = global [2 x ptr] [ptr @z, ptr @\"b, a\"]\n";
        assert_eq!(super::sorted(text, &["set"]), text);
    }
}
