// Preloaded into the command, it counts every call that changes a disk, and makes one go wrong.
//
//   FAULT      kill, interrupt, full (that call and all later ones), or error (that call alone)
//   FAULT_AT   the number of the call, from 1
//   FAULT_LOG  a folder. `calls` gets a byte for each call. A file named after an inode has what
//              was last synced of it: a file's bytes, or a folder's lines of "inode kind name".
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define MAX_PINNED 900

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long calls;

static int open_log(const char *name, int flags) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", getenv("FAULT_LOG"), name);
  return openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);
}

static int is_fault(const char *name) { return strcmp(getenv("FAULT"), name) == 0; }

// Counts a call, and tells whether it is to fail.
static int fails(int needs_room) {
  pthread_mutex_lock(&lock);
  long since = ++calls - atol(getenv("FAULT_AT"));
  int log = open_log("calls", O_APPEND);
  syscall(SYS_write, log, ".", 1);
  close(log);
  if (since == 0 && is_fault("kill")) kill(getpid(), SIGKILL);
  pthread_mutex_unlock(&lock);
  if (since == 0 && is_fault("interrupt")) kill(getpid(), SIGINT);
  if (since == 0 && is_fault("error")) return errno = EIO;
  if (since >= 0 && needs_room && is_fault("full")) return errno = ENOSPC;
  return 0;
}

static int is_on_disk(int fd) {
  struct stat it;
  return fd > 2 && fstat(fd, &it) == 0 && (S_ISREG(it.st_mode) || S_ISDIR(it.st_mode));
}

// Holds an inode open for good, so that no later file gets its number.
static void pin(int folder, const char *name, ino_t inode) {
  static ino_t pinned[MAX_PINNED];
  static int count;
  for (int i = 0; i < count; i++)
    if (pinned[i] == inode) return;
  if (count == MAX_PINNED) abort();
  pinned[count++] = inode;
  openat(folder, name, O_PATH | O_CLOEXEC);
}

static void record_synced(int fd) {
  char path[64], name[32], buffer[1 << 15];
  struct stat it;
  pthread_mutex_lock(&lock);
  fstat(fd, &it);
  snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  snprintf(name, sizeof name, "%lu", (unsigned long)it.st_ino);
  pin(AT_FDCWD, path, it.st_ino);
  int in = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC), out = open_log(name, O_TRUNC);
  if (S_ISDIR(it.st_mode)) {
    DIR *folder = fdopendir(in);
    for (struct dirent *entry; (entry = readdir(folder));) {
      if (entry->d_name[strspn(entry->d_name, ".")] == 0) continue;
      if (fstatat(in, entry->d_name, &it, 0) != 0) continue;
      pin(in, entry->d_name, it.st_ino);
      const char *kind = S_ISDIR(it.st_mode) ? "folder" : "file";
      dprintf(out, "%lu %s %s\n", (unsigned long)it.st_ino, kind, entry->d_name);
    }
    closedir(folder);
  } else {
    for (ssize_t n; (n = read(in, buffer, sizeof buffer)) > 0;) syscall(SYS_write, out, buffer, n);
    close(in);
  }
  close(out);
  pthread_mutex_unlock(&lock);
}

// The record stands in for the disk, so the real one is not waited for.
int fsync(int fd) {
  if (fails(1)) return -1;
  record_synced(fd);
  return 0;
}

int fdatasync(int fd) { return fsync(fd); }

// Every write is a short one first, so that faults come in the middle of them too.
static size_t part_of(size_t count) { return count > 4096 ? count - 2048 : count; }

ssize_t write(int fd, const void *bytes, size_t count) {
  if (!is_on_disk(fd)) return syscall(SYS_write, fd, bytes, count);
  return fails(1) ? -1 : syscall(SYS_write, fd, bytes, part_of(count));
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t at) {
  return fails(1) ? -1 : REAL(pwrite64)(fd, bytes, part_of(count), at);
}

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return flags & O_CREAT && fails(1) ? -1 : openat(AT_FDCWD, path, flags, mode);
}

int mkdir(const char *path, mode_t mode) { return fails(1) ? -1 : REAL(mkdir)(path, mode); }
int rename(const char *from, const char *to) { return fails(0) ? -1 : REAL(rename)(from, to); }
int ftruncate64(int fd, off64_t length) { return fails(0) ? -1 : REAL(ftruncate64)(fd, length); }
int unlink(const char *path) { return fails(0) ? -1 : REAL(unlink)(path); }
