//! Reads from LLVM's textual IR what the bitcode's symbol table does not say.

use std::collections::HashMap;

use hip_toolchain::support::{CollectVec, PushAll, SortedSet};

use crate::amd::compile::is_in_name;

/// A line for each definition: its name, and then the symbols that it refers to, between tabs.
pub fn references(text: &str) -> String {
    let mut table = String::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let is_function = line.starts_with("define ");
        if !is_function && !line.starts_with('@') {
            continue;
        }
        let mut names = symbols_in(line);
        let mut in_body = SortedSet::new();
        if is_function {
            for line in lines.by_ref().take_while(|line| *line != "}") {
                in_body.extend(symbols_in(line));
                // Any word of inline assembly may be a symbol.
                if let Some((_, assembly)) = line.split_once(" asm ") {
                    // A line break is written as `\0A`.
                    for part in assembly.split('\\') {
                        for text in [part, part.get(2..).unwrap_or_default()] {
                            in_body.extend(
                                text.split(|c| !is_in_name(c) || c == '-')
                                    .map(str::to_owned),
                            );
                        }
                    }
                }
            }
        }
        names.push_all(in_body);
        table += &names.join("\t");
        table.push('\n');
    }
    table
}

/// A line for each variable with debug information: its name, `const` or `mutable`, and the file
/// that declares it, between tabs.
pub fn declarations(text: &str) -> String {
    let mut nodes: HashMap<&str, usize> = HashMap::new();
    let lines = text.lines().collect_vec();
    for (index, line) in lines.iter().enumerate() {
        if let (true, Some((id, _))) = (line.starts_with('!'), line.split_once(" = ")) {
            nodes.insert(id, index);
        }
    }
    let follow = |line: &str, field: &str| {
        let id = line.rsplit_once(field)?.1.split([',', ')']).next()?;
        Some(lines[*nodes.get(id)?])
    };
    let describe = |line: &str| {
        let variable = follow(follow(line, "!dbg ")?, "var: ")?;
        let file = follow(variable, ", file: ")?.split_once("filename: ")?.1;
        let mut kind = follow(variable, ", type: ")?;
        while kind.contains("DW_TAG_array_type") || kind.contains("DW_TAG_typedef") {
            kind = follow(kind, "baseType: ")?;
        }
        // A `const` object with a `mutable` member is not marked `constant`.
        let is_const = kind.contains("DW_TAG_const_type") && line.contains(" constant ");
        let constness = if is_const { "const" } else { "mutable" };
        let name = name_at(&line[1..]);
        Some(format!("{name}\t{constness}\t{}\n", name_at(file)))
    };
    let mut table = String::new();
    for line in lines.iter().filter(|line| line.starts_with('@')) {
        table.extend(describe(line));
    }
    table
}

/// The names that follow each `@`. One inside a string adds a name that nothing defines.
fn symbols_in(line: &str) -> Vec<String> {
    line.match_indices('@')
        .map(|(at, _)| name_at(&line[at + 1..]))
        .collect_vec()
}

/// The plain or quoted name that `text` starts with. In quotes, `\XX` stands for a byte.
fn name_at(text: &str) -> String {
    let Some(quoted) = text.strip_prefix('"') else {
        return text[..text.find(|c| !is_in_name(c)).unwrap_or(text.len())].to_owned();
    };
    let mut rest = quoted.split('"').next().unwrap_or_default();
    let mut bytes = Vec::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let byte = (escaped.get(..2)).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        rest = escaped
            .get(if byte.is_some() { 2 } else { 1 }..)
            .unwrap_or_default();
    }
    bytes.extend_from_slice(rest.as_bytes());
    String::from_utf8_lossy(&bytes).replace(['\n', '\t'], " ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn bodies_initialisers_and_assembly_refer_to_symbols() {
        let text = "@table = constant [1 x ptr] [ptr @\"gr\\C3\\B6\\C3\\9Fe\"]\n\
            declare void @elsewhere()\n\
            define void @f() {\n  call void @elsewhere()\n  store i32 0, ptr @0\n}\n\
            define void @g() {\n  call void asm \"s_nop\\0Acounter@rel32\", \"\"()\n}\n";
        let table = super::references(text);
        let lines: Vec<Vec<&str>> = table
            .lines()
            .map(|line| line.split('\t').collect())
            .collect();
        assert_eq!(
            lines[..2],
            [vec!["table", "größe"], vec!["f", "0", "elsewhere"]]
        );
        assert!(lines[2][0] == "g" && lines[2].contains(&"counter"));
    }
}
