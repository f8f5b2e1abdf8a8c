//! What link grouping needs to know of one unit's device code for one arch.

use hip_toolchain::format::bitcode::{Address, Kind, Linkage, Module, Symbol};
use hip_toolchain::support::PushAll;

/// Clang's array of the kernels and variables that a file's host code uses ahead of any definition.
pub const GPU_USED_EXTERNAL: &str = "__clang_gpu_used_external";

/// The weak functions that HIP's and clang's headers define alike in every file. C and C++ reserve
/// their names. Any other weak symbol resolves to its first definition, as in a link of the whole
/// program.
pub const IN_EVERY_FILE: [&str; 8] = [
    // `abort`, as HIP 5.2 declares it.
    "_Z5abortv",
    "__assert_fail",
    "__assertfail",
    "__cxa_deleted_virtual",
    "__cxa_pure_virtual",
    "abort",
    "free",
    "malloc",
];

/// A module's symbols, without those that can never tie it to another module.
///
/// Compile jobs store it beside the device code, so that a later build does not read that again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    pub symbols: Vec<Symbol>,
    pub calls_indirectly: bool,
    pub visible_functions: VisibleFunctions,
    /// Whether it has code that runs when its code object is loaded or unloaded.
    pub has_constructors: bool,
    /// The bytes of its functions' bitcode and of its constants, apart from the `mergeable` ones.
    pub code_size: u64,
    pub mergeable: Vec<Mergeable>,
}

/// The functions of a module, kernels aside, that another module could define or call too. The
/// optimiser has had to be careful with those, and with all that they use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum VisibleFunctions {
    /// Only those [`IN_EVERY_FILE`], and it calls none of them.
    #[default]
    None,
    /// The same, but it calls [`ABORT`].
    Abort,
    Any,
}

/// HIP defines it as a weak function that traps.
pub const ABORT: &str = "abort";

/// A function or constant of at least [`MIN_MERGEABLE_SIZE`] bytes that many files can define, and a
/// link keeps once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mergeable {
    pub size: u64,
    pub name: String,
}

const MIN_MERGEABLE_SIZE: u64 = 1 << 10;
/// No code object is larger. The limit keeps sums of sizes from overflowing.
const MAX_SYMBOL_SIZE: u64 = 1 << 32;

// The letters that stand for each property in the stored form.
const KINDS: &[(u8, Kind)] = &[
    (b'k', Kind::Kernel),
    (b'f', Kind::Function),
    (b'h', Kind::HostVisible),
    (b'v', Kind::Variable),
    (b'c', Kind::Constant),
    (b's', Kind::Shared),
    (b'a', Kind::Alias),
];
const LINKAGES: &[(u8, Linkage)] = &[
    (b's', Linkage::Strong),
    (b'l', Linkage::Local),
    (b'i', Linkage::Inline),
    (b'w', Linkage::Weak),
];
const ADDRESSES: &[(u8, Address)] = &[
    (b'm', Address::MayMatter),
    (b'u', Address::UnusedHere),
    (b'n', Address::NeverMatters),
];
const VISIBLE: &[(u8, VisibleFunctions)] = &[
    (b'0', VisibleFunctions::None),
    (b'a', VisibleFunctions::Abort),
    (b'*', VisibleFunctions::Any),
];
const FLAGS: &[(u8, bool)] = &[(b'0', false), (b'1', true)];

impl Interface {
    pub fn of(module: Module) -> Self {
        let has_constructors = (module.symbols.iter()).any(|symbol| {
            ["llvm.global_ctors", "llvm.global_dtors"].contains(&symbol.name.as_str())
        });
        let (mut code_size, mut mergeable) = (0, Vec::new());
        for (symbol, &size) in module.symbols.iter().zip(&module.sizes) {
            let size = size.min(MAX_SYMBOL_SIZE);
            let is_mergeable = matches!(symbol.linkage, Linkage::Inline | Linkage::Weak);
            // Nearly every link drops those that are in every file.
            if !matches!(symbol.kind, Kind::Constant | Kind::Function | Kind::Kernel)
                || IN_EVERY_FILE.contains(&symbol.name.as_str())
            {
                continue;
            }
            if is_mergeable && size >= MIN_MERGEABLE_SIZE {
                let name = symbol.name.clone();
                mergeable.push(Mergeable { size, name });
            } else {
                code_size += size;
            }
        }
        let visible_functions = visible_functions(&module);
        let mut symbols = module.symbols;
        symbols.retain(|symbol| {
            let is_compilers = ["llvm.", "__hip_cuid_", GPU_USED_EXTERNAL]
                .iter()
                .any(|prefix| symbol.name.starts_with(prefix));
            let is_local_and_copyable = symbol.linkage == Linkage::Local
                && (symbol.kind == Kind::Shared
                    || matches!(symbol.kind, Kind::Function | Kind::Constant | Kind::Alias)
                        && symbol.address != Address::MayMatter
                        && !is_vtable(symbol));
            !is_compilers && !is_local_and_copyable
        });
        Self {
            symbols,
            calls_indirectly: module.calls_indirectly,
            visible_functions,
            has_constructors,
            code_size,
            mergeable,
        }
    }

    /// The stored form. Its first line has three letters and the code's size. A mergeable
    /// definition's line has `T`, its size and its name, and a symbol's has four letters and its name.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![
            encode(FLAGS, self.calls_indirectly),
            encode(FLAGS, self.has_constructors),
            encode(VISIBLE, self.visible_functions),
        ];
        bytes.extend_from_slice(self.code_size.to_string().as_bytes());
        for Mergeable { size, name } in &self.mergeable {
            bytes.extend_from_slice(format!("\nT{size} {}", name.replace('\n', " ")).as_bytes());
        }
        for symbol in &self.symbols {
            bytes.push_all([
                b'\n',
                encode(KINDS, symbol.kind),
                encode(LINKAGES, symbol.linkage),
                encode(FLAGS, symbol.defined),
                encode(ADDRESSES, symbol.address),
            ]);
            bytes.extend_from_slice(symbol.name.replace('\n', " ").as_bytes());
        }
        bytes
    }

    /// Reads what `to_bytes` returned. The cache's checksum has ruled out damage.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let mut lines = text.split('\n');
        let code_size = lines.next().and_then(|line| line[3..].parse().ok());
        let (mut symbols, mut mergeable) = (Vec::new(), Vec::new());
        for line in lines {
            if let Some((size, name)) = line.strip_prefix('T').and_then(|it| it.split_once(' ')) {
                let (size, name) = (size.parse().unwrap_or(0), name.to_owned());
                mergeable.push(Mergeable { size, name });
            } else if let [kind, linkage, defined, address, ..] = *line.as_bytes() {
                symbols.push(Symbol {
                    name: line[4..].to_owned(),
                    kind: decode(KINDS, kind),
                    linkage: decode(LINKAGES, linkage),
                    defined: decode(FLAGS, defined),
                    address: decode(ADDRESSES, address),
                });
            }
        }
        Self {
            symbols,
            calls_indirectly: decode(FLAGS, bytes[0]),
            has_constructors: decode(FLAGS, bytes[1]),
            visible_functions: decode(VISIBLE, bytes[2]),
            code_size: code_size.unwrap_or(0),
            mergeable,
        }
    }

    /// The bytes of all its code and constants.
    pub fn size(&self) -> u64 {
        self.code_size + self.mergeable.iter().map(|it| it.size).sum::<u64>()
    }

    /// Whether it defines a kernel, or a variable that the host can reach.
    pub fn has_entry_points(&self) -> bool {
        let is_for_host = |symbol: &Symbol| matches!(symbol.kind, Kind::Kernel | Kind::HostVisible);
        (self.symbols.iter()).any(|symbol| symbol.defined && is_for_host(symbol))
    }

    /// The variables that the module defines and that a program can change.
    pub fn state(&self) -> impl Iterator<Item = &Symbol> {
        (self.symbols.iter()).filter(|symbol| symbol.defined && is_state(symbol))
    }
}

fn visible_functions(module: &Module) -> VisibleFunctions {
    if module.calls_indirectly {
        return VisibleFunctions::Any;
    }
    let mut found = VisibleFunctions::None;
    for (symbol, &is_called) in module.symbols.iter().zip(&module.is_called) {
        let (name, is_weak) = (symbol.name.as_str(), symbol.linkage == Linkage::Weak);
        let is_function = matches!(symbol.kind, Kind::Function | Kind::Alias);
        if !is_function || symbol.linkage == Linkage::Local || name.starts_with("llvm.") {
            continue;
        }
        match is_called {
            false if is_weak && IN_EVERY_FILE.contains(&name) => {}
            true if is_weak && name == ABORT => found = VisibleFunctions::Abort,
            _ => return VisibleFunctions::Any,
        }
    }
    found
}

// Plain loops: these run for every symbol of every build, and build scripts are unoptimised.
fn encode<T: Copy + PartialEq>(table: &[(u8, T)], value: T) -> u8 {
    let mut at = 0;
    while table[at].1 != value {
        at += 1;
    }
    table[at].0
}

fn decode<T: Copy>(table: &[(u8, T)], letter: u8) -> T {
    let mut at = 0;
    while table[at].0 != letter {
        at += 1;
    }
    table[at].1
}

pub fn is_state(symbol: &Symbol) -> bool {
    matches!(symbol.kind, Kind::HostVisible | Kind::Variable)
}

/// Whether a symbol is a vtable, a construction vtable or a VTT. Such a table takes the addresses of
/// virtual functions, although clang marks those functions `unnamed_addr`.
pub fn is_vtable(symbol: &Symbol) -> bool {
    matches!(
        symbol.name.as_bytes(),
        [b'_', b'Z', b'T', b'V' | b'C' | b'T', ..]
    )
}

/// Whether a symbol is one of the two that the linker defines for any section whose name is an identifier.
pub fn is_section_bound(symbol: &Symbol) -> bool {
    !symbol.defined && (symbol.name.starts_with("__start_") || symbol.name.starts_with("__stop_"))
}
