//! Sorts the symbols of a module in LLVM's textual IR.

use hip_toolchain::support::{sort, sort_by};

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
    let mut elements: Vec<&str> = list.split(", ").collect();
    let is_whole = |element: &&str| element.matches('"').count() % 2 == 0;
    elements.iter().all(is_whole).then_some(())?;
    sort(&mut elements);
    Some(format!("{before}] [{}]{after}", elements.join(", ")))
}

#[cfg(test)]
mod tests {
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
