// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
// Stands in for the runtime's launches, through the linker's --wrap. It runs
// the tasks in turn, and adds up how long each launch would take on many
// threads.

#include <math.h>
#include <stdint.h>
#include <time.h>

typedef void (*Task)(void *closure, int64_t index, void *scratch);
void __real_autodiffRtLaunch(Task, void *closure, int64_t count, int64_t bytes);

/// cores.py sets `threads`, and reads the seconds: of all launches of several
/// tasks, of those with a task for each thread, and of all when run in
/// parallel.
int64_t threads;
double launched, saturated, parallel;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

struct Launch {
  Task task;
  void *closure;
  int64_t count;
};

static void runAll(void *closure, int64_t unused, void *scratch) {
  static int depth;
  struct Launch *launch = closure;
  int isCounted = launch->count > 1 && !depth;
  double start = now();
  depth += isCounted;
  for (int64_t index = 0; index < launch->count; ++index)
    launch->task(launch->closure, index, scratch);
  depth -= isCounted;
  double seconds = isCounted ? now() - start : 0;
  launched += seconds;
  saturated += launch->count >= threads ? seconds : 0;
  parallel += seconds / launch->count * ceil((double)launch->count / threads);
}

void __wrap_autodiffRtLaunch(Task task, void *closure, int64_t count,
                             int64_t bytes) {
  struct Launch launch = {task, closure, count};
  __real_autodiffRtLaunch(runAll, &launch, count > 0, bytes);
}
