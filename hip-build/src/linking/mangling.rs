//! Just enough of C++ name mangling to say which source names a symbol was made from.

/// The identifiers in a mangled name, in order. An unmangled name is its own identifier.
fn identifiers(symbol: &str) -> Vec<&str> {
    // Compilers add suffixes such as `.static.<hash>` and `.managed`.
    let symbol = symbol.split('.').next().unwrap_or(symbol);
    let Some(mut rest) = symbol.strip_prefix("_Z") else {
        return vec![symbol];
    };
    let mut found = Vec::new();
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (before, number) = rest.split_at(start);
        let after = number.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = number[..number.len() - after.len()].parse().unwrap_or(0);
        // Numbers also occur in literals (`Li4E`), substitutions (`S1_`) and discriminators (`_0`).
        let is_literal = before.len() >= 2 && before.as_bytes()[before.len() - 2] == b'L';
        let is_other = is_literal || before.ends_with(['S', 'T', '_']);
        rest = match after.split_at_checked(length) {
            Some((name, tail)) if !is_other && length > 0 => {
                found.push(name);
                tail
            }
            _ => after,
        };
    }
    found
}

/// A function's name with its namespaces, without template arguments or parameters.
pub fn qualified_name(symbol: &str) -> String {
    let Some(mangled) = symbol.strip_prefix("_Z") else {
        return symbol.to_owned();
    };
    let is_nested = mangled.starts_with('N');
    let mut rest = mangled.trim_start_matches('N');
    let mut parts = Vec::new();
    while is_nested || parts.is_empty() {
        // `L` marks a `static` function.
        let number = rest.trim_start_matches('L');
        let after = number.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = number[..number.len() - after.len()].parse().ok();
        let Some((part, tail)) = length.and_then(|length| after.split_at_checked(length)) else {
            break;
        };
        parts.push(part);
        rest = tail;
    }
    parts.join("::")
}

/// `name` is a symbol, or a name in the source, which covers all overloads and instantiations.
pub fn has_name(kernel: &str, name: &str) -> bool {
    kernel == name || qualified_name(kernel) == name
}

/// A name for messages, such as `stats::counter`, without types.
pub fn short_name(symbol: &str) -> String {
    match identifiers(symbol).join("::") {
        name if name.is_empty() => symbol.to_owned(),
        name => name,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_functions_name_stops_before_its_types() {
        for (symbol, name) in [
            ("plain", "plain"),
            ("_Z4fill3Vec", "fill"),
            ("_ZN2ns4scanI3VecEEvT_", "ns::scan"),
        ] {
            assert_eq!(super::qualified_name(symbol), name);
        }
    }

    #[test]
    fn names_read_as_in_the_source() {
        for (symbol, name) in [
            ("counter", "counter"),
            ("total.managed", "total"),
            ("_ZL2st.static.a8b6", "st"),
            ("_ZN5stats4hitsE", "stats::hits"),
            ("_ZZ4nextvE5count_0", "next::count"),
            ("_Z5tableILi16EE", "table"),
        ] {
            assert_eq!(super::short_name(symbol), name);
        }
    }
}
