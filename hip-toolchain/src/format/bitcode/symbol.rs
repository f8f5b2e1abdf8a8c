//! A symbol of a module, and the records that describe one.

use super::codes::{MODULE_CODE_FUNCTION, MODULE_CODE_GLOBALVAR};

/// A variable, function or alias.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its mangled name, which is empty for some local ones.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Who can see it, and what happens when several modules define it.
    pub linkage: Linkage,
    /// Whether this module has its body or its initial value.
    pub defined: bool,
    /// What the module promises about the symbol's address.
    pub address: Address,
}

/// What a [`Symbol`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A `__global__` function.
    Kernel,
    /// A `__device__` function.
    Function,
    /// A variable that the host can reach, and so can write even if it is `__constant__`.
    HostVisible,
    /// A variable that only device code can write.
    Variable,
    /// Read-only data.
    Constant,
    /// `__shared__` memory, which lasts for one workgroup.
    Shared,
    /// Another name for a symbol.
    Alias,
}

/// How a [`Symbol`] takes part in a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Visible only in its module.
    Local,
    /// One definition in the program.
    Strong,
    /// Inline or a template: all definitions are the same.
    Inline,
    /// Weak: a strong definition wins, or else the first.
    Weak,
}

/// Whether a [`Symbol`]'s address is significant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// The module may store or compare it. In unoptimised code, that is so for nearly every symbol.
    MayMatter,
    /// `local_unnamed_addr`: this module does not compare it, though others may.
    UnusedHere,
    /// `unnamed_addr`: no module may rely on it being unique.
    NeverMatters,
}

/// `CallingConv::AMDGPU_KERNEL`.
const AMDGPU_KERNEL: u64 = 91;
/// `AMDGPUAS::LOCAL_ADDRESS`, the address space of `__shared__` memory.
const LOCAL_ADDRESS: u64 = 3;

// The numbers that `getEncodedLinkage` in LLVM's `BitcodeWriter.cpp` has for `GlobalValue::LinkageTypes`.
const APPENDING_LINKAGE: u64 = 2;
const INTERNAL_LINKAGE: u64 = 3;
const EXTERNAL_WEAK_LINKAGE: u64 = 7;
const COMMON_LINKAGE: u64 = 8;
const PRIVATE_LINKAGE: u64 = 9;
const AVAILABLE_EXTERNALLY_LINKAGE: u64 = 12;
const WEAK_ANY_LINKAGE: u64 = 16;
const WEAK_ODR_LINKAGE: u64 = 17;
const LINK_ONCE_ANY_LINKAGE: u64 = 18;
const LINK_ONCE_ODR_LINKAGE: u64 = 19;

// The numbers that `getEncodedUnnamedAddr` there has for `GlobalValue::UnnamedAddr`.
const UNNAMED_ADDR_GLOBAL: u64 = 1;
const UNNAMED_ADDR_LOCAL: u64 = 2;

/// Reads the fields that follow a symbol's name and type in its record. The name is left empty.
pub(super) fn read(code: u64, fields: &[u64]) -> Option<Symbol> {
    let &[.., linkage] = fields.first_chunk::<3>()?;
    // The writer leaves out trailing fields that have their default values.
    let field = |index: usize| fields.get(index).copied().unwrap_or(0);
    let (kind, defined, unnamed_addr) = match code {
        // [callingconv, isproto, linkage, paramattr, alignment, section, visibility, gc, unnamed_addr]
        MODULE_CODE_FUNCTION if field(0) == AMDGPU_KERNEL => {
            (Kind::Kernel, has_body(fields), field(8))
        }
        MODULE_CODE_FUNCTION => (Kind::Function, has_body(fields), field(8)),
        // [addrspace << 2 | explicit_type << 1 | isconst, initid, linkage, alignment, section,
        //  visibility, threadlocal, unnamed_addr, externally_initialized]
        MODULE_CODE_GLOBALVAR => {
            let (is_constant, address_space) = (field(0) & 1 == 1, field(0) >> 2);
            let (has_initializer, externally_initialized) = (field(1) != 0, field(8) != 0);
            let kind = match () {
                () if address_space == LOCAL_ADDRESS => Kind::Shared,
                () if externally_initialized => Kind::HostVisible,
                () if is_constant => Kind::Constant,
                () => Kind::Variable,
            };
            (kind, has_initializer, field(7))
        }
        // [addrspace, aliasee, linkage, visibility, dllstorageclass, threadlocal, unnamed_addr]
        _ => (Kind::Alias, true, field(6)),
    };
    Some(Symbol {
        name: String::new(),
        kind,
        linkage: match linkage {
            INTERNAL_LINKAGE | PRIVATE_LINKAGE => Linkage::Local,
            WEAK_ODR_LINKAGE | LINK_ONCE_ODR_LINKAGE => Linkage::Inline,
            APPENDING_LINKAGE
            | EXTERNAL_WEAK_LINKAGE
            | COMMON_LINKAGE
            | WEAK_ANY_LINKAGE
            | LINK_ONCE_ANY_LINKAGE => Linkage::Weak,
            _ => Linkage::Strong,
        },
        // Such a body is only for inlining: another module has to define the symbol.
        defined: defined && linkage != AVAILABLE_EXTERNALLY_LINKAGE,
        address: match unnamed_addr {
            UNNAMED_ADDR_GLOBAL => Address::NeverMatters,
            UNNAMED_ADDR_LOCAL => Address::UnusedHere,
            _ => Address::MayMatter,
        },
    })
}

/// Takes the same fields as [`read`], of a function.
pub(super) fn has_body(fields: &[u64]) -> bool {
    let is_prototype = fields[1] != 0;
    !is_prototype
}
