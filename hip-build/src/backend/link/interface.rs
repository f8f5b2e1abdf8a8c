//! What link groups need to know of one module, in a form that is quick to store and read.

use hip_toolchain::format::bitcode::{Address, Kind, Linkage, Module, Symbol};

/// A module's symbols, without those that can never tie it to another.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub symbols: Vec<Symbol>,
    pub calls_indirectly: bool,
    /// Whether it has code that runs when its code object is loaded or unloaded.
    pub has_constructors: bool,
}

const KINDS: [(u8, Kind); 7] = [
    (b'k', Kind::Kernel),
    (b'f', Kind::Function),
    (b'h', Kind::HostVisible),
    (b'v', Kind::Variable),
    (b'c', Kind::Constant),
    (b's', Kind::Shared),
    (b'a', Kind::Alias),
];

/// Clang's array of the kernels and variables that a file's host code uses ahead of any definition.
pub const USED_BY_HOST: &str = "__clang_gpu_used_external";

impl Interface {
    pub fn of(module: Module) -> Self {
        let has_constructors = (module.symbols.iter()).any(|symbol| {
            ["llvm.global_ctors", "llvm.global_dtors"].contains(&symbol.name.as_str())
        });
        let mut symbols = module.symbols;
        symbols.retain(|symbol| {
            let is_bookkeeping = ["llvm.", "__hip_cuid_", USED_BY_HOST]
                .iter()
                .any(|prefix| symbol.name.starts_with(prefix));
            let is_private_copy = symbol.linkage == Linkage::Local
                && matches!(symbol.kind, Kind::Function | Kind::Constant | Kind::Alias)
                && symbol.address != Address::MayMatter
                && !is_vtable(symbol);
            !is_bookkeeping && !is_private_copy && symbol.kind != Kind::Shared
        });
        Self {
            symbols,
            calls_indirectly: module.calls_indirectly,
            has_constructors,
        }
    }

    /// Two flags, then a line for each symbol: four letters and its name.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![
            b'0' + u8::from(self.calls_indirectly),
            b'0' + u8::from(self.has_constructors),
        ];
        for symbol in &self.symbols {
            bytes.push(b'\n');
            bytes.extend(
                KINDS
                    .iter()
                    .filter(|(_, kind)| *kind == symbol.kind)
                    .map(|(letter, _)| letter),
            );
            bytes.push(match symbol.linkage {
                Linkage::Local => b'l',
                Linkage::Strong => b's',
                Linkage::Inline => b'i',
                Linkage::Weak => b'w',
            });
            bytes.push(if symbol.defined { b'd' } else { b'u' });
            bytes.push(match symbol.address {
                Address::MayMatter => b'm',
                Address::UnusedHere => b'u',
                Address::NeverMatters => b'n',
            });
            bytes.extend_from_slice(symbol.name.replace('\n', " ").as_bytes());
        }
        bytes
    }

    /// Reads what `to_bytes` gave. The cache has checked it.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let mut interface = Self {
            symbols: Vec::new(),
            calls_indirectly: bytes.first() == Some(&b'1'),
            has_constructors: bytes.get(1) == Some(&b'1'),
        };
        for line in text.split('\n') {
            if let [kind, linkage, defined, address, ..] = *line.as_bytes() {
                interface.symbols.push(Symbol {
                    name: line[4..].to_owned(),
                    kind: KINDS
                        .iter()
                        .find(|(letter, _)| *letter == kind)
                        .map_or(Kind::Variable, |pair| pair.1),
                    linkage: match linkage {
                        b'l' => Linkage::Local,
                        b'i' => Linkage::Inline,
                        b'w' => Linkage::Weak,
                        _ => Linkage::Strong,
                    },
                    defined: defined == b'd',
                    address: match address {
                        b'u' => Address::UnusedHere,
                        b'n' => Address::NeverMatters,
                        _ => Address::MayMatter,
                    },
                });
            }
        }
        interface
    }

    /// The variables that it defines and that a program can change.
    pub fn state(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols
            .iter()
            .filter(|symbol| symbol.defined && is_state(symbol))
    }
}

pub fn is_state(symbol: &Symbol) -> bool {
    matches!(symbol.kind, Kind::HostVisible | Kind::Variable)
}

/// Virtual functions are marked as having no identity, but a table of them takes their addresses.
pub fn is_vtable(symbol: &Symbol) -> bool {
    matches!(
        symbol.name.as_bytes(),
        [b'_', b'Z', b'T', b'V' | b'C' | b'T', ..]
    )
}
