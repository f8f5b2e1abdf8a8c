//! The block IDs and record codes of LLVM IR, by their names in `llvm/Bitcode/LLVMBitCodes.h`.

pub const MODULE_BLOCK_ID: u64 = 8;
pub const CONSTANTS_BLOCK_ID: u64 = 11;
pub const FUNCTION_BLOCK_ID: u64 = 12;
pub const IDENTIFICATION_BLOCK_ID: u64 = 13;
pub const METADATA_BLOCK_ID: u64 = 15;
pub const TYPE_BLOCK_ID_NEW: u64 = 17;
pub const STRTAB_BLOCK_ID: u64 = 23;

pub const IDENTIFICATION_CODE_STRING: u64 = 1;

pub const MODULE_CODE_GLOBALVAR: u64 = 7;
pub const MODULE_CODE_FUNCTION: u64 = 8;
pub const MODULE_CODE_ALIAS: u64 = 14;
pub const MODULE_CODE_IFUNC: u64 = 18;

pub const TYPE_CODE_NUMENTRY: u64 = 1;
pub const TYPE_CODE_VOID: u64 = 2;
pub const TYPE_CODE_FLOAT: u64 = 3;
pub const TYPE_CODE_INTEGER: u64 = 7;
pub const TYPE_CODE_HALF: u64 = 10;
pub const TYPE_CODE_ARRAY: u64 = 11;
pub const TYPE_CODE_VECTOR: u64 = 12;
pub const TYPE_CODE_STRUCT_ANON: u64 = 18;
pub const TYPE_CODE_STRUCT_NAME: u64 = 19;
pub const TYPE_CODE_STRUCT_NAMED: u64 = 20;
pub const TYPE_CODE_FUNCTION: u64 = 21;
pub const TYPE_CODE_BFLOAT: u64 = 23;

pub const CST_CODE_SETTYPE: u64 = 1;
pub const CST_CODE_INTEGER: u64 = 4;
pub const CST_CODE_AGGREGATE: u64 = 7;
pub const CST_CODE_INLINEASM: u64 = 30;

pub const METADATA_VALUE: u64 = 2;
pub const METADATA_NODE: u64 = 3;
pub const METADATA_STRINGS: u64 = 35;

pub const FUNC_CODE_DECLAREBLOCKS: u64 = 1;
pub const FUNC_CODE_INST_BINOP: u64 = 2;
pub const FUNC_CODE_INST_CAST: u64 = 3;
pub const FUNC_CODE_INST_GEP_OLD: u64 = 4;
pub const FUNC_CODE_INST_SELECT: u64 = 5;
pub const FUNC_CODE_INST_EXTRACTELT: u64 = 6;
pub const FUNC_CODE_INST_INSERTELT: u64 = 7;
pub const FUNC_CODE_INST_SHUFFLEVEC: u64 = 8;
pub const FUNC_CODE_INST_CMP: u64 = 9;
pub const FUNC_CODE_INST_RET: u64 = 10;
pub const FUNC_CODE_INST_BR: u64 = 11;
pub const FUNC_CODE_INST_SWITCH: u64 = 12;
pub const FUNC_CODE_INST_UNREACHABLE: u64 = 15;
pub const FUNC_CODE_INST_PHI: u64 = 16;
pub const FUNC_CODE_INST_ALLOCA: u64 = 19;
pub const FUNC_CODE_INST_LOAD: u64 = 20;
pub const FUNC_CODE_INST_VAARG: u64 = 23;
pub const FUNC_CODE_INST_EXTRACTVAL: u64 = 26;
pub const FUNC_CODE_INST_INSERTVAL: u64 = 27;
pub const FUNC_CODE_INST_CMP2: u64 = 28;
pub const FUNC_CODE_INST_VSELECT: u64 = 29;
pub const FUNC_CODE_INST_INBOUNDS_GEP_OLD: u64 = 30;
pub const FUNC_CODE_INST_INDIRECTBR: u64 = 31;
pub const FUNC_CODE_DEBUG_LOC_AGAIN: u64 = 33;
pub const FUNC_CODE_INST_CALL: u64 = 34;
pub const FUNC_CODE_DEBUG_LOC: u64 = 35;
pub const FUNC_CODE_INST_FENCE: u64 = 36;
pub const FUNC_CODE_INST_ATOMICRMW_OLD: u64 = 38;
pub const FUNC_CODE_INST_LOADATOMIC: u64 = 41;
pub const FUNC_CODE_INST_GEP: u64 = 43;
pub const FUNC_CODE_INST_STORE: u64 = 44;
pub const FUNC_CODE_INST_STOREATOMIC: u64 = 45;
pub const FUNC_CODE_INST_CMPXCHG: u64 = 46;
pub const FUNC_CODE_OPERAND_BUNDLE: u64 = 55;
pub const FUNC_CODE_INST_UNOP: u64 = 56;
pub const FUNC_CODE_INST_FREEZE: u64 = 58;
pub const FUNC_CODE_INST_ATOMICRMW: u64 = 59;
pub const FUNC_CODE_BLOCKADDR_USERS: u64 = 60;
pub const FUNC_CODE_DEBUG_RECORD_VALUE: u64 = 61;
pub const FUNC_CODE_DEBUG_RECORD_DECLARE: u64 = 62;
pub const FUNC_CODE_DEBUG_RECORD_ASSIGN: u64 = 63;
pub const FUNC_CODE_DEBUG_RECORD_VALUE_SIMPLE: u64 = 64;
pub const FUNC_CODE_DEBUG_RECORD_LABEL: u64 = 65;

/// The bit of a call's second operand that says whether fast-math flags follow.
pub const CALL_FMF: u64 = 17;

/// Whether a record of the module block declares or defines a symbol.
pub fn is_global_value(code: u64) -> bool {
    matches!(
        code,
        MODULE_CODE_GLOBALVAR | MODULE_CODE_FUNCTION | MODULE_CODE_ALIAS | MODULE_CODE_IFUNC
    )
}
