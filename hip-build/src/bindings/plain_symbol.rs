//! Reads the mangled names that fix a kernel's signature by themselves.
//!
//! Those have only numbers, built-in types and pointers to them. A class's layout is not in a symbol,
//! nor is what a type such as `typename Traits<T>::type` stands for.

use crate::config::library::Instance;

/// The Itanium ABI's codes, and their types without spaces.
const BUILTIN: &[(char, &str)] = &[
    ('v', "void"),
    ('b', "bool"),
    ('c', "char"),
    ('a', "signedchar"),
    ('h', "unsignedchar"),
    ('s', "short"),
    ('t', "unsignedshort"),
    ('i', "int"),
    ('j', "unsignedint"),
    ('l', "long"),
    ('m', "unsignedlong"),
    ('x', "longlong"),
    ('y', "unsignedlonglong"),
    ('f', "float"),
    ('d', "double"),
];

/// The name of a kernel with such a symbol, without spaces: `blas::scale<float,4>`.
pub fn name(symbol: &str) -> Option<String> {
    let mut rest = Rest(symbol.strip_prefix("_Z")?);
    let is_nested = rest.take('N');
    let mut parts = vec![rest.identifier()?];
    while is_nested && rest.0.starts_with(|c: char| c.is_ascii_digit()) {
        parts.push(rest.identifier()?);
    }
    let mut name = parts.join("::");
    if rest.take('I') {
        let mut arguments = Vec::new();
        while !rest.take('E') {
            arguments.push(rest.argument()?);
        }
        name += &format!("<{}>", arguments.join(","));
    }
    (!is_nested || rest.take('E')).then_some(())?;
    while !rest.0.is_empty() {
        rest.parameter(parts.len() - 1)?;
    }
    Some(name)
}

/// Whether the script has spelled out all of this [`name`]. Then no alias, constant or default
/// argument can make the instance another kernel in another pass.
pub fn is_spelled_by(name: &str, instance: &Instance) -> bool {
    name.chars()
        .eq(instance.kernel.chars().filter(|&it| it != ' '))
}

/// What is left of a symbol.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn take(&mut self, code: char) -> bool {
        let after = self.0.strip_prefix(code);
        self.0 = after.unwrap_or(self.0);
        after.is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let after = self.0.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.0[..self.0.len() - after.len()];
        self.0 = after;
        digits.parse().ok()
    }

    fn identifier(&mut self) -> Option<&'a str> {
        let length = self.number()?;
        let identifier;
        (identifier, self.0) = self.0.split_at_checked(length)?;
        Some(identifier)
    }

    fn builtin(&mut self) -> Option<&'static str> {
        Some(BUILTIN.iter().find(|it| self.take(it.0))?.1)
    }

    /// A type, or a literal such as `Li4E` or `Lin1E`.
    fn argument(&mut self) -> Option<String> {
        if !self.take('L') {
            return self.builtin().map(str::to_owned);
        }
        let text = match (self.builtin()?, self.take('n'), self.number()?) {
            ("bool", _, value) => (value != 0).to_string(),
            (_, true, value) => format!("-{value}"),
            (_, false, value) => value.to_string(),
        };
        self.take('E').then_some(text)
    }

    /// `T_` and `T0_` are template parameters. `S_` and `S0_` repeat earlier parts of the symbol, which
    /// start with the kernel's `scopes`, and those may be classes.
    fn parameter(&mut self, scopes: usize) -> Option<()> {
        self.0 = self.0.trim_start_matches(['P', 'R', 'K', 'V', 'r']);
        let first_allowed = if self.take('T') {
            0
        } else if self.take('S') {
            scopes
        } else {
            return self.builtin().map(drop);
        };
        let index = self.number().map_or(0, |it| it.saturating_add(1));
        (index >= first_allowed && self.take('_')).then_some(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_symbol_of_builtin_types_has_a_name() {
        for (symbol, name) in [
            ("_Z5saxpyfPKfPf", "saxpy"),
            ("_ZN1a1b1kEPfS1_", "a::b::k"),
            ("_Z4gemmILin1ELj16EEvPKfS1_Pfi", "gemm<-1,16>"),
            ("_ZN1n1kIdLb1EEEvPT_", "n::k<double,true>"),
        ] {
            assert_eq!(super::name(symbol).as_deref(), Some(name));
        }
    }

    #[test]
    fn other_symbols_have_none() {
        for (symbol, source) in [
            ("saxpy", "extern \"C\""),
            ("_Z1k3fif", "k(fif)"),
            ("_Z1kP3Vec", "k(Vec*)"),
            ("_ZN1S1kES_Pd", "S::k(S, double*)"),
            ("_ZN1n1S1kEPS0_", "n::S::k(n::S*)"),
            ("_Z1kI3VecEvT_", "k<Vec>(T)"),
            ("_Z1kIfEvN1AIT_E1tE", "k<float>(typename A<T>::t)"),
            ("_Z1kIfEvDTcl1fcvT__EEE", "k<float>(decltype(f(T())))"),
            ("_Z1kPSt4byte", "k(std::byte*)"),
            ("_ZL1kv.intern.a8b6", "static k()"),
            ("_Z9k", "a name that is cut short"),
        ] {
            assert_eq!(super::name(symbol), None, "{source}");
        }
    }
}
