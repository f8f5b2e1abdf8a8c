//! Guesses from a header's text whether it may define a device variable.
//!
//! A precompiled header does not record which device variables its host code uses, so clang (15 to
//! 22 at least) neither emits nor registers them. To be safe, every `__device__` declaration that is
//! not plainly a function counts as a variable.

use hip_toolchain::support::os;
use hip_toolchain::support::text::around;

pub fn may_define_one(text: &[u8]) -> bool {
    let may_be_variable = |(before, after): (&[u8], &[u8])| {
        let is_also_host = before.trim_ascii_end().ends_with(b"__host__")
            || after.trim_ascii_start().starts_with(b"__host__");
        !is_also_host && !declares_function(Tokens(after))
    };
    let is_attribute =
        |(before, after): (&[u8], &[u8])| before.ends_with(b"((") && after.starts_with(b"))");
    os::find(text, b"__constant__").is_some()
        || os::find(text, b"__managed__").is_some()
        || around(text, "__device__").any(may_be_variable)
        || ["device", "constant", "managed"]
            .iter()
            .any(|word| around(text, word).any(is_attribute))
}

/// Splits text into identifiers and numbers, and single characters of punctuation.
#[derive(Clone)]
struct Tokens<'a>(&'a [u8]);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.0.trim_ascii_start();
        let length = text.iter().take_while(|byte| is_in_word(byte)).count();
        let token;
        (token, self.0) = text.split_at_checked(length.max(1))?;
        Some(token)
    }
}

impl<'a> Tokens<'a> {
    /// After an opening parenthesis, takes the tokens up to the closing one.
    fn parenthesized(&mut self) -> Vec<&'a [u8]> {
        let mut depth = 1;
        self.take_while(|token| {
            depth += i32::from(*token == b"(") - i32::from(*token == b")");
            depth > 0
        })
        .collect()
    }
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}

/// Whether the tokens after a `__device__` surely declare a function.
fn declares_function(mut tokens: Tokens) -> bool {
    let (mut head, mut open_templates): (Vec<&[u8]>, i32) = (Vec::new(), 0);
    while let Some(token) = tokens.next() {
        match token {
            b"operator" | b"__forceinline__" | b"__noinline__" => return true,
            b"<" => open_templates += 1,
            b">" => open_templates -= 1,
            b";" | b"=" | b"[" | b"{" | b"#" => return false,
            b"(" => {
                let group = tokens.parenthesized();
                let is_declarator = matches!(group.first(), Some(&(b"*" | b"&")));
                match tokens.clone().next().unwrap_or_default() {
                    _ if open_templates > 0 => {}
                    // As in `int (*hook)(int);`.
                    _ if is_declarator => return false,
                    // As in `int x alignas(8);`.
                    _ if head.last().is_some_and(|word| is_attribute(word)) => {}
                    b";" | b"," => return is_prototype(&head, &group),
                    b"{" | b":" | b"-" | b"const" | b"noexcept" | b"override" | b"final" => {
                        return true;
                    }
                    b"=" => return matches!(tokens.nth(1), Some(b"default" | b"delete")),
                    _ => {}
                }
            }
            _ => {}
        }
        head.push(token);
    }
    false
}

fn is_attribute(word: &[u8]) -> bool {
    [&b"__attribute__"[..], b"__align__", b"alignas", b"decltype"].contains(&word)
}

/// Whether `head(inside);` is surely a prototype. It could also be a variable with an initialiser, or
/// a macro that defines one.
fn is_prototype(head: &[&[u8]], inside: &[&[u8]]) -> bool {
    const TYPES: &str = "void bool char short int long float double signed unsigned const size_t";
    let is_word = |token: &[u8]| token.first().is_some_and(is_in_word);
    let is_type = |token: &[u8]| TYPES.split(' ').any(|name| name.as_bytes() == token);
    let has_parameters = match *inside {
        [] => true,
        [_, b"(" | b"{", ..] => false,
        [first, second, ..] if is_word(first) && is_word(second) => first != b"sizeof",
        [first, ..] => is_type(first),
    };
    matches!(head, [.., b"void", _]) || head.len() > 1 && has_parameters
}

#[cfg(test)]
mod tests {
    #[test]
    fn variables_are_told_from_functions() {
        let suspect = |text: &str| super::may_define_one(text.as_bytes());
        for variable in [
            "static __device__ int n;",
            "__device__ __attribute__((aligned(16))) float t[4];",
            "__device__ ALIGNED(16) float t[4];",
            "__device__ int n alignas(sizeof(long));",
            "__device__ int n __attribute__((used)) {};",
            "__device__ int (*hook)(int);",
            "inline __device__ int n(1);",
            "inline __device__ int n(WIDTH * HEIGHT), m;",
            "inline __device__ float x(float(1));",
            "static __device__ Buffer<sizeof(int)> buffer;",
            "static __device__ int operator_count;",
            "static __device__ DEFINE(int n);",
            "static __attribute__((device)) int n;",
            "#define GLOBAL __device__\n#endif",
            "__constant__ int c;",
        ] {
            assert!(suspect(variable), "{variable}");
        }
        for function in [
            "__device__ int f(int x = 1);",
            "__device__ Vector f(Vector v);",
            "__device__ void f(Vector* v);",
            "__device__ Array<sizeof(T)> f(T* x) { return {}; }",
            "__device__ auto f(T& x) const -> int;",
            "__device__ Vector(T* x) : x(x) {}",
            "__device__ Vector() = default;",
            "__device__ __attribute__((noinline)) V operator[](int);",
            "#define BOTH __host__ __device__\n#endif",
        ] {
            assert!(!suspect(function), "{function}");
        }
    }
}
