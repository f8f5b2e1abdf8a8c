// Preloaded into a program whose first argument is --probe, this takes the place of `main` alone.
// The program registers its code with the real runtime as ever. Each line of standard input,
// `VERB NAME ARGUMENT WORD WORD WORD WORD`, is then answered by a line of four words.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2 };

struct dim3 {
  uint32_t x, y, z;
};

struct symbol {
  const char* name;
  void* host;
  struct symbol* next;
};

static struct symbol* symbols;

static void fail(const char* what, const char* why) {
  fprintf(stderr, "probe: %s: %s\n", what, why);
  _Exit(1);
}

// A program that only holds a module has not loaded the runtime.
static void* runtime_function(const char* name) {
  void* runtime = dlopen("libamdhip64.so", RTLD_NOW);
  void* function = runtime ? dlsym(runtime, name) : NULL;
  if (!function) fail(name, dlerror());
  return function;
}

static void check(const char* call, int status) {
  if (status) fail(call, ((const char* (*)(int))runtime_function("hipGetErrorName"))(status));
}

#define HIP(name, types, ...) check(#name, ((int(*) types)runtime_function(#name))(__VA_ARGS__))

static void remember(const char* name, void* host) {
  struct symbol* symbol = malloc(sizeof *symbol);
  *symbol = (struct symbol){name, host, symbols};
  symbols = symbol;
}

static void* host_address(const char* name) {
  for (struct symbol* symbol = symbols; symbol; symbol = symbol->next)
    if (!strcmp(symbol->name, name)) return symbol->host;
  fail(name, "it was not registered");
  return NULL;
}

void __hipRegisterFunction(void* module, void* host, char* stub, const char* name, unsigned limit, void* thread,
                           void* block, void* block_size, void* grid_size, void* wave_size) {
  remember(name, host);
  __typeof__(__hipRegisterFunction)* next = runtime_function(__func__);
  next(module, host, stub, name, limit, thread, block, block_size, grid_size, wave_size);
}

void __hipRegisterVar(void* module, void* host, char* host_name, const char* name, int is_extern, size_t size,
                      int is_constant, int is_global) {
  remember(name, host);
  __typeof__(__hipRegisterVar)* next = runtime_function(__func__);
  next(module, host, host_name, name, is_extern, size, is_constant, is_global);
}

// Runs one thread of a kernel of the module, or of the program if there is none.
static void launch(void* module, const char* name, uint64_t argument, uint32_t* words, size_t size) {
  void *buffer, *function, *arguments[] = {&buffer, &argument};
  struct dim3 one = {1, 1, 1};
  HIP(hipMalloc, (void**, size_t), &buffer, size);
  HIP(hipMemcpy, (void*, void*, size_t, int), buffer, words, size, HOST_TO_DEVICE);
  if (module) {
    HIP(hipModuleGetFunction, (void**, void*, const char*), &function, module, name);
    HIP(hipModuleLaunchKernel, (void*, int, int, int, int, int, int, int, void*, void**, void**),
        function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
  } else {
    HIP(hipLaunchKernel, (void*, struct dim3, struct dim3, void**, size_t, void*),
        host_address(name), one, one, arguments, 0, NULL);
  }
  HIP(hipMemcpy, (void*, void*, size_t, int), words, buffer, size, DEVICE_TO_HOST);
  HIP(hipFree, (void*), buffer);
}

static void* load_module(const char* path) {
  FILE* file = fopen(path, "r");
  if (!file || fseek(file, 0, SEEK_END)) fail(path, "it cannot be opened");
  size_t size = ftell(file);
  void *image = malloc(size), *module;
  rewind(file);
  if (fread(image, 1, size, file) != size) fail(path, "it cannot be read");
  fclose(file);
  HIP(hipModuleLoadData, (void**, void*), &module, image);
  return module;
}

// A second argument names the file of a module.
static int serve(int count, char** arguments, char** environment) {
  void* module = count > 2 ? load_module(arguments[2]) : NULL;
  char verb[16], name[1024];
  uint64_t argument;
  uint32_t w[4];
  while (scanf("%15s %1023s %" SCNu64 " %u %u %u %u", verb, name, &argument, w, w + 1, w + 2, w + 3) == 7) {
    if (!strcmp(verb, "launch"))
      launch(module, name, argument, w, sizeof w);
    else if (!strcmp(verb, "write"))
      HIP(hipMemcpyToSymbol, (void*, void*, size_t, size_t, int), host_address(name), w, argument, 0, HOST_TO_DEVICE);
    else
      HIP(hipMemcpyFromSymbol, (void*, void*, size_t, size_t, int), w, host_address(name), argument, 0, DEVICE_TO_HOST);
    printf("%u %u %u %u\n", w[0], w[1], w[2], w[3]);
    fflush(stdout);
  }
  return 0;
}

int __libc_start_main(__typeof__(serve)* main, int count, char** arguments, void* init, void* fini, void* loader_fini,
                      void* stack) {
  __typeof__(__libc_start_main)* next = dlsym(RTLD_NEXT, __func__);
  if (count > 1 && !strcmp(arguments[1], "--probe")) main = serve;
  return next(main, count, arguments, init, fini, loader_fini, stack);
}
