// Preloaded in place of the HIP runtime's registration calls. It logs them to the file `log` in
// the folder HIP_TEST_RECORDING, one a line, and dumps each bundle beside it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WRAPPER_MAGIC = 0x48495046, ERROR_NO_DEVICE = 100 };

struct wrapper {
  uint32_t magic, version;
  const char* bundle;
};

struct dim3 {
  uint32_t x, y, z;
};

// What the program keeps as its handle.
struct module {
  int number;
};

static void fail(const char* why) {
  fprintf(stderr, "recorder: %s\n", why);
  abort();
}

static FILE* open_output(const char* name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", getenv("HIP_TEST_RECORDING"), name);
  FILE* file = fopen(path, "a");
  if (!file) fail("cannot open an output file");
  return file;
}

static void note(const char* format, ...) {
  FILE* log = open_output("log");
  va_list arguments;
  va_start(arguments, format);
  vfprintf(log, format, arguments);
  va_end(arguments);
  fclose(log);
}

static uint64_t number_at(const char* at, size_t width) {
  uint64_t number = 0;
  memcpy(&number, at, width);
  return number;
}

static uint64_t bundle_size(const char* bundle) {
  if (!memcmp(bundle, "CCOB", 4)) return number_at(bundle + 8, number_at(bundle + 4, 2) == 2 ? 4 : 8);
  if (memcmp(bundle, "__CLANG_OFFLOAD_BUNDLE__", 24)) fail("a wrapper points at no bundle");
  uint64_t size = 32;
  const char* entry = bundle + 32;
  for (uint64_t left = number_at(bundle + 24, 8); left > 0; --left) {
    uint64_t end = number_at(entry, 8) + number_at(entry + 8, 8);
    if (end > size) size = end;
    entry += 24 + number_at(entry + 16, 8);
  }
  return size;
}

struct module* __hipRegisterFatBinary(const struct wrapper* wrapper) {
  static int count;
  if (wrapper->magic != WRAPPER_MAGIC || wrapper->version != 1) fail("the runtime would refuse a wrapper");
  struct module* module = malloc(sizeof *module);
  module->number = count++;

  char name[32];
  snprintf(name, sizeof name, "%d.bundle", module->number);
  FILE* dump = open_output(name);
  fwrite(wrapper->bundle, 1, bundle_size(wrapper->bundle), dump);
  fclose(dump);

  Dl_info owner;
  if (!dladdr(wrapper->bundle, &owner)) fail("a bundle is in no loaded file");
  note("bundle\t%d\t%zu\t%s\n", module->number, (size_t)wrapper->bundle, owner.dli_fname);
  return module;
}

void __hipUnregisterFatBinary(struct module* module) { note("unregister\t%d\t0\t\n", module->number); }

void __hipRegisterFunction(struct module* module, void* host, char* unused, const char* name) {
  note("kernel\t%d\t%zu\t%s\n", module->number, (size_t)host, name);
}

void __hipRegisterVar(struct module* module, void* host, char* unused, const char* name, int is_extern, size_t size,
                      int is_constant) {
  note("variable\t%d\t%zu\t%s\t%zu bytes, extern %d, constant %d\n", module->number, (size_t)host, name, size,
       is_extern, is_constant);
}

void __hipRegisterManagedVar(struct module* module, void** host, void* initial, const char* name, size_t size,
                             unsigned alignment) {
  // Host code reaches the variable through this pointer.
  *host = initial;
  note("managed\t%d\t%zu\t%s\t%zu bytes, aligned to %u\n", module->number, (size_t)host, name, size, alignment);
}

void __hipRegisterSurface(struct module* module, void* host, char* unused, const char* name) {
  note("variable\t%d\t%zu\t%s\n", module->number, (size_t)host, name);
}

void __hipRegisterTexture(struct module* module, void* host, char* unused, const char* name) {
  note("variable\t%d\t%zu\t%s\n", module->number, (size_t)host, name);
}

int __hipPushCallConfiguration(struct dim3 grid, struct dim3 block, size_t shared, void* stream) { return 0; }

int __hipPopCallConfiguration(struct dim3* grid, struct dim3* block, size_t* shared, void** stream) { return 0; }

// Nothing runs, and the program is told so.
int hipLaunchKernel(const void* host) {
  note("launch\t0\t%zu\t\n", (size_t)host);
  return ERROR_NO_DEVICE;
}
