//! The file-scope declarations of NVIDIA's PTX.

use super::bitcode::{Address, Kind, Linkage, Module, Symbol};
use crate::support::os::find;
use crate::support::text::around;
use crate::support::{PushAll, sort_by};

/// Limits that keep the time to read a malformed file linear in its size.
const MAX_DIRECTIVES: usize = 16;
const MAX_PARENTHESIZED_BYTES: usize = 256;

/// Returns whether `bytes` are PTX, whose first directive is always `.version`.
pub fn is_ptx(bytes: &[u8]) -> bool {
    let mut lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(b"//"));
    first.is_some_and(|line| line.starts_with(b".version"))
}

/// Returns the names of the kernels that anyone's PTX defines, however it is indented.
pub fn kernels(ptx: &[u8]) -> Vec<&[u8]> {
    let (mut kernels, mut offset) = (Vec::new(), 0);
    for line in ptx.split_inclusive(|&byte| byte == b'\n') {
        offset += line.len();
        let Some(directives) = line.trim_ascii_start().strip_prefix(b".") else {
            continue;
        };
        match Declaration::parse(&ptx[offset - directives.len()..]) {
            Some(found) if found.kind == Kind::Kernel && found.defined => kernels.push(found.name),
            _ => {}
        }
    }
    kernels
}

/// Adds the symbols of nvcc's PTX to `module`, which may hold those of other archs already.
pub fn add_symbols(module: &mut Module, ptx: &[u8]) {
    module.calls_indirectly |= find(ptx, b".callprototype").is_some();
    // nvcc indents everything inside a function. Searching for the rest is much faster than
    // visiting each line in an unoptimised build script.
    for (_, directives) in around(ptx, "\n.") {
        module
            .symbols
            .push_all(Declaration::parse(directives).map(Declaration::into_symbol));
    }
    // A definition sorts before the declarations of its name, and so is the one kept.
    sort_by(&mut module.symbols, &|a, b| {
        (&a.name, !a.defined).cmp(&(&b.name, !b.defined))
    });
    module.symbols.dedup_by(|a, b| a.name == b.name);
}

/// A kernel, a function, or a variable in global or constant memory.
struct Declaration<'a> {
    name: &'a [u8],
    kind: Kind,
    linkage: Linkage,
    defined: bool,
}

impl<'a> Declaration<'a> {
    /// Parses text such as `visible .func (.param .b32 r) _Z1fv(`, whose first dot is already gone.
    fn parse(mut text: &'a [u8]) -> Option<Self> {
        let first = next_word(&mut text)?;
        let linkage = match first {
            b"visible" | b"extern" => Linkage::Strong,
            b"weak" | b"common" => Linkage::Inline,
            _ => Linkage::Local,
        };
        let directive = match linkage {
            Linkage::Local => first,
            _ => next_word(&mut text)?.strip_prefix(b".")?,
        };
        let kind = match directive {
            b"entry" => Kind::Kernel,
            b"func" => Kind::Function,
            b"global" | b"const" => Kind::HostVisible,
            _ => return None,
        };
        // The name is the first word that is neither a directive nor a directive's number.
        for _ in 0..MAX_DIRECTIVES {
            let name = next_word(&mut text)?;
            if name[0] != b'.' && !name[0].is_ascii_digit() {
                let defined = first != b"extern";
                return Some(Self {
                    name,
                    kind,
                    linkage,
                    defined,
                });
            }
        }
        None
    }

    fn into_symbol(self) -> Symbol {
        // PTX does not mark read-only data. These are string literals, nvcc's own tables, and vtables.
        const READ_ONLY_PREFIXES: [&str; 5] = ["$", "__unnamed_", "__cudart_", "__const_", "_ZT"];
        let name = String::from_utf8_lossy(self.name).into_owned();
        let is_read_only = READ_ONLY_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix));
        Symbol {
            name,
            kind: match self.kind {
                Kind::HostVisible if is_read_only => Kind::Constant,
                kind => kind,
            },
            linkage: self.linkage,
            defined: self.defined,
            address: match self.kind {
                Kind::Function => Address::MayMatter,
                _ => Address::NeverMatters,
            },
        }
    }
}

/// Takes the next word off `text`, after any return parameter or attribute in parentheses.
fn next_word<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let mut rest = text.trim_ascii_start();
    if rest.starts_with(b"(") {
        let end = find(&rest[..rest.len().min(MAX_PARENTHESIZED_BYTES)], b")")?;
        rest = rest[end + 1..].trim_ascii_start();
    }
    let ends_word = |byte: &u8| byte.is_ascii_whitespace() || b"(=[;{".contains(byte);
    let (word, rest) = rest.split_at(rest.iter().position(ends_word).unwrap_or(rest.len()));
    *text = rest;
    (!word.is_empty()).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_are_found_in_any_layout() {
        let ptx = b"// .entry no\n  .version 8.1\n.extern .entry other();\n\t.visible .entry a(.param .u32 n)\n{}\n.entry\nb{}";
        assert!(is_ptx(ptx) && !is_ptx(b".target sm_80"));
        assert_eq!(kernels(ptx), [b"a", b"b"]);
    }

    #[test]
    fn declarations_are_read_once_each() {
        let ptx = b"\n.version 8.1\n.extern .func  (.param .b32 r) ext\n(\n.weak .entry k(\n\t.param .u64 p\n\
            .visible .global .attribute(.managed) .align 4 .u32 m;\n.global .align 1 .b8 $str[3] = {1};\n\
            .weak .shared .b8 s[16];\n.entry local()\n";
        let mut module = Module::default();
        add_symbols(&mut module, ptx);
        add_symbols(&mut module, ptx);
        let seen: Vec<_> = module
            .symbols
            .iter()
            .map(|s| (s.name.as_str(), s.kind, s.linkage, s.defined))
            .collect();
        let expected = [
            ("$str", Kind::Constant, Linkage::Local, true),
            ("ext", Kind::Function, Linkage::Strong, false),
            ("k", Kind::Kernel, Linkage::Inline, true),
            ("local", Kind::Kernel, Linkage::Local, true),
            ("m", Kind::HostVisible, Linkage::Strong, true),
        ];
        assert_eq!(seen, expected);
    }
}
