// Preloaded to fill the disk: a file whose path holds FULL_PATH cannot grow past FULL_AT bytes.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_full(int file) {
  char link[64], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && strstr(path, getenv("FULL_PATH"));
}

ssize_t write(int file, const void* bytes, size_t count) {
  if (is_full(file)) {
    long room = atol(getenv("FULL_AT")) - lseek(file, 0, SEEK_CUR);
    if (room <= 0) return errno = ENOSPC, -1;
    if (count > (size_t)room) count = room;
  }
  return syscall(SYS_write, file, bytes, count);
}
