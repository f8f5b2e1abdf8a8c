// Preloaded to make a machine seem to have no HIP: its headers cannot be opened.
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WORKING_FOLDER = -100 };

int open64(const char* path, int flags, unsigned mode) {
  if (strstr(path, "/include/hip/")) return errno = ENOENT, -1;
  return syscall(SYS_openat, WORKING_FOLDER, path, flags, mode);
}
