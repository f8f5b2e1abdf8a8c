//! The symbols of NVIDIA's PTX, in the terms that bitcode has for them.

use super::bitcode::{Address, Kind, Linkage, Module, Symbol};
use crate::support::os::find;
use crate::support::text::around;

/// Adds the symbols of one PTX file to `module`, which may hold those of other archs already.
pub fn add_symbols(module: &mut Module, ptx: &[u8]) {
    module.calls_indirectly |= find(ptx, b".callprototype").is_some();
    // Only declarations at file scope start a line with a dot.
    for (_, rest) in around(ptx, "\n.") {
        let end = rest
            .iter()
            .position(|byte| b"\n=[;".contains(byte))
            .unwrap_or(rest.len());
        module
            .symbols
            .extend(std::str::from_utf8(&rest[..end]).ok().and_then(declaration));
    }
    // A definition sorts before the declarations of its name, and so is the one kept.
    module
        .symbols
        .sort_by(|a, b| (&a.name, !a.defined).cmp(&(&b.name, !b.defined)));
    module.symbols.dedup_by(|a, b| a.name == b.name);
}

/// Takes a line without its first dot, such as `visible .func (.param .b32 r) _Z1fv(`.
fn declaration(line: &str) -> Option<Symbol> {
    let words: Vec<&str> = line
        .trim_end_matches([' ', '(', ')'])
        .split_whitespace()
        .collect();
    let has = |word: &str| {
        words
            .iter()
            .take(2)
            .any(|found| found.trim_start_matches('.') == word)
    };
    let name = *words.last()?;
    // PTX does not mark read-only data; these are string literals, the compiler's tables and vtables.
    let is_read_only = ["$", "__unnamed_", "__cudart_", "__const_", "_ZT"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    let kind = match () {
        () if has("entry") => Kind::Kernel,
        () if has("func") => Kind::Function,
        () if !has("global") && !has("const") => return None,
        () if is_read_only => Kind::Constant,
        () => Kind::HostVisible,
    };
    Some(Symbol {
        name: name.to_owned(),
        kind,
        linkage: match words[0] {
            "visible" | "extern" => Linkage::Strong,
            "weak" | "common" => Linkage::Inline,
            _ => Linkage::Local,
        },
        defined: words[0] != "extern",
        address: if kind == Kind::Function {
            Address::MayMatter
        } else {
            Address::NeverMatters
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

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
