// Registers one unit's kernels and variables from the table that clang's new offload driver emits.
// It is compiled once; each unit gets a copy in which the names that end in UNIT are renamed.
// `struct entry` and its constants are prepended from hip-toolchain's format/offload_entries.rs.

typedef __UINT64_TYPE__ u64;

void **__hipRegisterFatBinary(const void *);
void __hipUnregisterFatBinary(void **);
void __hipRegisterFunction(void **, void *, char *, char *, int, void *, void *, void *, void *, int *);
void __hipRegisterVar(void **, void *, char *, char *, int, u64, int, int);
void __hipRegisterManagedVar(void **, void *, void *, char *, u64, unsigned);
void __hipRegisterSurface(void **, void *, char *, char *, int, int);
void __hipRegisterTexture(void **, void *, char *, char *, int, int, int);
int atexit(void (*)(void));

#pragma GCC visibility push(hidden)
extern const char bundle_UNIT[];
extern void **handle_UNIT;
extern struct entry start_UNIT[], stop_UNIT[];
const char registrar_UNIT = 0;
#pragma GCC visibility pop

__attribute__((section(".hipFatBinSegment"), aligned(8))) static const struct {
  unsigned magic, version;
  const void *bundle, *unused;
} wrapper = {0x48495046, 1, bundle_UNIT, 0};

static void unregister(void) {
  if (handle_UNIT) __hipUnregisterFatBinary(handle_UNIT);
  handle_UNIT = 0;
}

static void register_entry(void **handle, const struct entry *e) {
  int kind = e->Flags & KIND_MASK;
  char *name = e->SymbolName;
#if ENTRY_VERSION > 0
  // OpenMP's and CUDA's entries can be in the same table.
  if (e->Kind != OFK_HIP_LLVM_20 && e->Kind != OFK_HIP_LLVM_21) return;
  if (kind == OffloadGlobalManagedEntry)
    __hipRegisterManagedVar(handle, e->AuxAddr, e->Address, name, e->Size, e->Data);
#endif
  if (kind == OffloadGlobalEntry && e->Size == 0)
    __hipRegisterFunction(handle, e->Address, name, name, -1, 0, 0, 0, 0, 0);
  else if (kind == OffloadGlobalEntry)
    __hipRegisterVar(handle, e->Address, name, name, 0, e->Size, !!(e->Flags & OffloadGlobalConstant), 0);
  else if (kind == OffloadGlobalSurfaceEntry)
    __hipRegisterSurface(handle, e->Address, name, name, e->Data, 0);
  else if (kind == OffloadGlobalTextureEntry)
    __hipRegisterTexture(handle, e->Address, name, name, e->Data, !!(e->Flags & OffloadGlobalNormalized), 0);
}

// The early priority lets the program's own static constructors launch kernels.
__attribute__((constructor(101))) static void register_unit(void) {
  if (!handle_UNIT) {
    handle_UNIT = __hipRegisterFatBinary(&wrapper);
    // Not a destructor: this must run before the runtime's own exit handlers.
    atexit(unregister);
  }
  for (const struct entry *e = start_UNIT; e != stop_UNIT; ++e) {
    // The unit that defines a variable registers it.
    if (!(e->Flags & OffloadGlobalExtern)) register_entry(handle_UNIT, e);
  }
}
