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

/// Whether a function's template arguments and parameters are all numbers, built-in types or pointers
/// to those, so that its symbol fixes its signature. A class's layout is not in a symbol, nor is what a
/// type such as `typename Traits<T>::type` stands for.
#[cfg(feature = "bindings")]
pub fn has_only_builtin_types(symbol: &str) -> bool {
    const BUILTIN: &[char] = &[
        'v', 'b', 'c', 'a', 'h', 's', 't', 'i', 'j', 'l', 'm', 'x', 'y', 'f', 'd',
    ];
    const POINTERS_AND_QUALIFIERS: &[char] = &['P', 'R', 'K', 'V', 'r'];
    fn after_digits(text: &str) -> &str {
        text.trim_start_matches(|c: char| c.is_ascii_digit())
    }
    /// `T0_` is a template parameter, and `S1_` repeats an earlier part.
    fn after_type(text: &str) -> Option<&str> {
        let text = text.trim_start_matches(POINTERS_AND_QUALIFIERS);
        match text.strip_prefix(['T', 'S']) {
            Some(number) => after_digits(number).strip_prefix('_'),
            None => text.strip_prefix(BUILTIN),
        }
    }
    /// Literals look like `Li4E` and `Lin1E`.
    fn after_argument(text: &str) -> Option<&str> {
        let Some(literal) = text.strip_prefix('L') else {
            return after_type(text);
        };
        after_digits(literal.strip_prefix(BUILTIN)?.trim_start_matches('n')).strip_prefix('E')
    }
    fn after_name(symbol: &str) -> Option<&str> {
        let name = symbol.strip_prefix("_Z")?;
        let (is_nested, mut rest) = (name.starts_with('N'), name.trim_start_matches('N'));
        loop {
            let identifier = after_digits(rest);
            let length = rest[..rest.len() - identifier.len()].parse().ok()?;
            rest = identifier.get(length..)?;
            if !is_nested || after_digits(rest) == rest {
                break;
            }
        }
        if let Some(mut arguments) = rest.strip_prefix('I') {
            while let Some(later) = after_argument(arguments) {
                arguments = later;
            }
            rest = arguments.strip_prefix('E')?;
        }
        rest.strip_prefix(if is_nested { "E" } else { "" })
    }
    std::iter::successors(after_name(symbol), |rest| after_type(rest)).last() == Some("")
}

#[cfg(test)]
mod tests {
    #[cfg(feature = "bindings")]
    #[test]
    fn only_builtin_types_are_fixed_by_a_symbol() {
        for (symbol, source, is_fixed) in [
            ("_Z5saxpyfPKfPf", "saxpy(float, const float*, float*)", true),
            ("_ZN1a1b1kEv", "a::b::k()", true),
            ("_Z4gemmILin1EEvPKfS1_Pfi", "gemm<-1>(…)", true),
            ("_ZN1n1kIdLb1EEEvPT_", "n::k<double, true>(T*)", true),
            ("saxpy", "extern \"C\"", false),
            ("_Z1k3fif", "k(fif)", false),
            ("_Z1kP3Vec", "k(Vec*)", false),
            ("_Z1kI3VecEvT_", "k<Vec>(T)", false),
            ("_Z1kIfEvN1AIT_E1tE", "k<float>(typename A<T>::t)", false),
            (
                "_Z1kIfEvDTcl1fcvT__EEE",
                "k<float>(decltype(f(T())))",
                false,
            ),
            ("_Z1kPSt4byte", "k(std::byte*)", false),
            ("_ZL1kv.intern.a8b6", "static k()", false),
            ("_Z9k", "no name", false),
        ] {
            assert_eq!(super::has_only_builtin_types(symbol), is_fixed, "{source}");
        }
    }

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
