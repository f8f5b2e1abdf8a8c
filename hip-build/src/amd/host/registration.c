// Registers one unit's kernels and variables from the table that clang's new offload driver emits.
// It is compiled once; each unit gets a copy in which the names that end in UNIT are renamed.

typedef __UINT64_TYPE__ u64;

struct entry {
#if LAYOUT == 0
  void *address;
  char *name;
  u64 size;
  int flags;
  int data;
#else
  u64 reserved;
  unsigned short version, language;
  int flags;
  void *address;
  char *name;
  u64 size, data;
  void *managed_pointer;
#endif
};

enum { GLOBAL, MANAGED, SURFACE, TEXTURE, KIND = 7, EXTERN = 8, CONSTANT = 16, NORMALIZED = 32 };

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
  int kind = e->flags & KIND;
  if (kind == GLOBAL && e->size == 0)
    __hipRegisterFunction(handle, e->address, e->name, e->name, -1, 0, 0, 0, 0, 0);
  else if (kind == GLOBAL)
    __hipRegisterVar(handle, e->address, e->name, e->name, 0, e->size, !!(e->flags & CONSTANT), 0);
#if LAYOUT != 0
  else if (kind == MANAGED)
    __hipRegisterManagedVar(handle, e->managed_pointer, e->address, e->name, e->size, e->data);
#endif
  else if (kind == SURFACE)
    __hipRegisterSurface(handle, e->address, e->name, e->name, e->data, 0);
  else if (kind == TEXTURE)
    __hipRegisterTexture(handle, e->address, e->name, e->name, e->data, !!(e->flags & NORMALIZED), 0);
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
    if (!(e->flags & EXTERN)) register_entry(handle_UNIT, e);
  }
}
