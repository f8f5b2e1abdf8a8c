// usage: lookup COMGR BUNDLE ISA
// Prints the offset and size of the code object that the HIP runtime would load on that GPU.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { DATA_KIND_FATBIN = 0x10 };

struct query {
  const char* isa;
  size_t size;
  uint64_t offset;
};

static void check(int holds, const char* step) {
  if (holds) return;
  fprintf(stderr, "lookup: cannot %s\n", step);
  exit(1);
}

int main(int count, char** arguments) {
  check(count == 4, "understand the arguments");
  void* comgr = dlopen(arguments[1], RTLD_NOW);
  check(comgr != NULL, "load comgr");
  int (*create)(int, uint64_t*) = dlsym(comgr, "amd_comgr_create_data");
  int (*set)(uint64_t, size_t, const char*) = dlsym(comgr, "amd_comgr_set_data");
  int (*lookup)(uint64_t, struct query*, size_t) = dlsym(comgr, "amd_comgr_lookup_code_object");
  check(create && set && lookup, "find comgr's functions");

  // The runtime shows comgr no more of a bundle than this.
  static char start[4096];
  FILE* bundle = fopen(arguments[2], "rb");
  check(bundle && fread(start, 1, sizeof start, bundle) > 0, "read the bundle");

  uint64_t data;
  struct query query = {arguments[3], 0, 0};
  check(create(DATA_KIND_FATBIN, &data) == 0 && set(data, sizeof start, start) == 0, "hand the bundle over");
  check(lookup(data, &query, 1) == 0, "look the ISA up");
  printf("%zu %zu\n", (size_t)query.offset, query.size);
}
