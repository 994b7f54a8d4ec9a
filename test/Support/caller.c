// usage: caller LIBRARY FUNCTION RESULTS
// Calls a function of a library from autodiff-compile. Each argument on
// standard input, and each result on standard output, is an AutodiffTensor and
// its data.

#include "autodiff/Runtime/Runtime.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *library;
#define LOADED(name) ((__typeof__(&name))dlsym(library, #name))

static size_t getBytes(const AutodiffTensor *tensor) {
  size_t bytes = LOADED(autodiffElementSize)(tensor->elementType);
  for (int axis = 0; axis < tensor->rank; ++axis)
    bytes *= tensor->shape[axis];
  return bytes;
}

int main(int argc, char **argv) {
  enum { kMostArrays = 256, kThreads = 2 };
  static AutodiffTensor arguments[kMostArrays], results[kMostArrays];
  library = dlopen(argv[1], RTLD_NOW);
  if (!library)
    return fprintf(stderr, "%s\n", dlerror()), 2;
  for (AutodiffTensor *x = arguments; fread(x, sizeof *x, 1, stdin); ++x) {
    x->data = malloc(getBytes(x));
    if (fread(x->data, 1, getBytes(x), stdin) != getBytes(x))
      return 2;
  }
  AutodiffContext *context = LOADED(autodiffContextCreate)(kThreads);
  AutodiffFunction function = (AutodiffFunction)dlsym(library, argv[2]);
  if (function(context, arguments, results) != AutodiffSuccess)
    return fprintf(stderr, "%s\n", LOADED(autodiffContextError)(context)), 1;
  for (AutodiffTensor *x = results; x != results + atoi(argv[3]); ++x) {
    fwrite(x, sizeof *x, 1, stdout);
    fwrite(x->data, 1, getBytes(x), stdout);
  }
  return 0;
}
