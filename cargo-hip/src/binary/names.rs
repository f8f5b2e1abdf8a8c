//! Checks, demangles and escapes names from untrusted files, so that they are safe to print.

use std::fmt;

use cpp_demangle::DemangleOptions;
use hip_toolchain::Result;
use hip_toolchain::format::fields::damaged;

/// The limit for a demangled name. With substitutions, a short mangled name can expand to
/// gigabytes.
const MAX_DEMANGLED_BYTES: usize = 64 << 10;

/// Returns `name` as text, or fails if it is not UTF-8 or has control characters.
pub fn printable(name: &[u8]) -> Result<&str> {
    const SHOWN_BYTES: usize = 80;
    match std::str::from_utf8(name) {
        Ok(text) if !text.contains(char::is_control) => Ok(text),
        _ => Err(damaged(format!(
            "the name `{}` holds control characters or is not UTF-8",
            name[..name.len().min(SHOWN_BYTES)].escape_ascii()
        ))),
    }
}

/// Escapes control characters, for text that has to be shown whatever it contains.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\t' {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Returns the demangled name of a C++ symbol, and any other symbol unchanged.
pub fn demangled(symbol: &str) -> String {
    // Clang adds suffixes such as `.kd` and `.intern.<hash>`, which are no part of the C++ name.
    let (mangled, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    demangle(mangled, DemangleOptions::new())
        .map_or_else(|| symbol.to_owned(), |name| name + suffix)
}

fn demangle(mangled: &str, options: DemangleOptions) -> Option<String> {
    // The demangler also takes bare types, and would turn a C kernel named `f` into `float`.
    if !mangled.starts_with("_Z") {
        return None;
    }
    let mut text = BoundedText(String::new());
    let symbol = cpp_demangle::Symbol::new(mangled).ok()?;
    let options = options.no_return_type();
    symbol.structured_demangle(&mut text, &options).ok()?;
    Some(text.0)
}

struct BoundedText(String);

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_DEMANGLED_BYTES {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}

/// The number of names that [`spellings`] returns.
pub const SPELLINGS: usize = 5;

/// Returns ever shorter names for a function: the demangled symbol, then that without clang's
/// suffix, without parameters, without template arguments, and without namespaces.
pub fn spellings(symbol: &str) -> [String; SPELLINGS] {
    let stem = symbol.split('.').next().unwrap_or(symbol);
    let instance = demangle(stem, DemangleOptions::new().no_params()).unwrap_or(stem.to_owned());
    let template = instance.split('<').next().unwrap_or_default().to_owned();
    let last = template.rsplit("::").next().unwrap_or_default().to_owned();
    [demangled(symbol), demangled(stem), instance, template, last]
}

/// Turns the name of an arch or a set into text that is safe in a file name.
pub fn file_name(arch: &str) -> String {
    let mut parts = arch.split(':');
    let mut name = parts.next().unwrap_or_default().to_owned();
    for feature in parts {
        let setting = if feature.ends_with('+') { "on" } else { "off" };
        name += &format!("-{}-{setting}", feature.trim_end_matches(['+', '-']));
    }
    name.replace(|c: char| !c.is_alphanumeric() && !"+-_".contains(c), "_")
}

/// Joins the first few items, and says how many more there are.
pub fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 4;
    let more = items.len().saturating_sub(SHOWN);
    let shown = items.take(SHOWN).collect::<Vec<_>>().join(", ");
    match more {
        0 => shown,
        _ => format!("{shown} and {more} more"),
    }
}

/// Like [`some_of`], for symbols, which are demangled and quoted.
pub fn some_symbols<'a>(symbols: impl ExactSizeIterator<Item = &'a String>) -> String {
    some_of(symbols.map(|symbol| format!("`{}`", demangled(symbol))))
}

/// Lists the archs that `only_archs` has left.
pub fn archs_or_none(archs: &[String]) -> String {
    match archs {
        [] => "no arch".to_owned(),
        _ => archs.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cpp_names_are_demangled_and_suffixes_stay() {
        assert_eq!(demangled("_Z1kPfi"), "k(float*, int)");
        assert_eq!(demangled("_ZL1kv.intern.1f"), "k().intern.1f");
        assert_eq!(demangled("f"), "f");
        assert_eq!(demangled("_Z9"), "_Z9");
    }

    #[test]
    fn a_static_kernel_can_be_named_as_it_was_declared() {
        assert!(spellings("_ZL1ki.intern.1f").contains(&"k(int)".to_owned()));
    }

    #[test]
    fn a_name_that_doubles_at_each_step_stays_mangled() {
        let mut name = "_Z1f1aI1bE".to_owned();
        for step in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars() {
            name += &format!("S_IS{step}_S{step}_E");
        }
        assert!(cpp_demangle::Symbol::new(&name).is_ok());
        assert_eq!(demangled(&name), name);
    }

    #[test]
    fn a_function_has_ever_shorter_spellings() {
        let expected = [
            "ns::k<int>(int*)",
            "ns::k<int>(int*)",
            "ns::k<int>",
            "ns::k",
            "k",
        ];
        assert_eq!(spellings("_ZN2ns1kIiEEvPT_"), expected);
    }

    #[test]
    fn a_file_name_keeps_features_apart_and_stays_in_its_folder() {
        assert_eq!(
            file_name("gfx90a:sramecc+:xnack-"),
            "gfx90a-sramecc-on-xnack-off"
        );
        assert_eq!(file_name("../x"), "___x");
    }

    #[test]
    fn escape_codes_never_pass() {
        for name in ["a\x1b[2J", "a\u{9b}2J", "a\n"] {
            let error = printable(name.as_bytes()).unwrap_err();
            assert!(!error.message().contains(char::is_control), "{name:?}");
            assert!(!escaped(name).contains(char::is_control), "{name:?}");
        }
    }
}
