//===- Cores.cpp - The cores that a process may use -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cores.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sched.h>
#include <unistd.h>

using namespace autodiff;

/// The number at `position` in the file `name` of `folder`, or 0.
static long readNumber(const char *folder, const char *name, int position) {
  char text[PATH_MAX];
  std::snprintf(text, sizeof text, "%s/%s", folder, name);
  FILE *file = std::fopen(text, "re");
  if (!file)
    return 0;
  char *cursor = std::fgets(text, sizeof text, file);
  std::fclose(file);
  long number = 0;
  for (int i = 0; cursor && i <= position; ++i)
    number = std::strtol(cursor, &cursor, 10);
  return number;
}

/// The least quota of `group` and its ancestors, in the hierarchy that is
/// mounted as `mount`. That name is empty for version 2.
static long readHierarchy(const char *root, const char *mount,
                          const char *group) {
  char folder[PATH_MAX];
  std::snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s", root, mount);
  size_t top = std::strlen(folder);
  std::snprintf(folder + top, sizeof folder - top, "%s", group);
  long cores = LONG_MAX;
  while (true) {
    long quota = readNumber(folder, *mount ? "cpu.cfs_quota_us" : "cpu.max", 0);
    long period = *mount ? readNumber(folder, "cpu.cfs_period_us", 0)
                         : readNumber(folder, "cpu.max", 1);
    if (quota > 0 && period > 0)
      cores = std::min(cores, (quota - 1) / period + 1);
    char *slash = std::strrchr(folder + top, '/');
    if (!slash)
      return cores;
    *slash = '\0';
  }
}

/// Whether `cpu` is one of the names between the commas.
static bool listsCpu(const char *controllers) {
  while (true) {
    size_t length = std::strcspn(controllers, ",");
    if (length == 3 && std::strncmp(controllers, "cpu", length) == 0)
      return true;
    if (!controllers[length])
      return false;
    controllers += length + 1;
  }
}

long runtime::readCpuQuota(const char *root) {
  char line[PATH_MAX];
  std::snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
  FILE *file = std::fopen(line, "re");
  if (!file)
    return LONG_MAX;
  long cores = LONG_MAX;
  // Each line is `number:controllers:group`.
  while (std::fgets(line, sizeof line, file)) {
    line[std::strcspn(line, "\n")] = '\0';
    char *colon = std::strchr(line, ':');
    char *group = colon ? std::strchr(colon + 1, ':') : nullptr;
    if (!group)
      continue;
    *group++ = '\0';
    const char *controllers = colon + 1;
    if (!*controllers)
      cores = std::min(cores, readHierarchy(root, "", group));
    // A mount need not name its controllers in the order of the kernel's list.
    if (listsCpu(controllers))
      for (const char *mount :
           {controllers, "cpu", "cpu,cpuacct", "cpuacct,cpu"})
        cores = std::min(cores, readHierarchy(root, mount, group));
  }
  std::fclose(file);
  return cores;
}

int runtime::countUsableCores() {
  long cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0)
    cores = CPU_COUNT(&mask);
#endif
  return static_cast<int>(std::max(std::min(cores, readCpuQuota()), 1L));
}
