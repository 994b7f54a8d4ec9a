// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
// Prints one core's peak of f32 operations a second, the bytes a second that it
// copies, and the seconds that a call of the gradient in tiny.h takes.

#include "tiny.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __AVX512F__
typedef float Vector __attribute__((vector_size(64)));
#else
typedef float Vector __attribute__((vector_size(32)));
#endif

enum { Chains = 12, Steps = 200000, Bytes = 32 << 20, Calls = 10000 };

static void multiply(void *unused) {
  static volatile Vector ends[Chains];
  Vector sums[Chains], factor = ends[0];
  for (int i = 0; i < Chains; ++i)
    sums[i] = ends[i];
  for (int step = 0; step < Steps; ++step)
#pragma GCC unroll 12
    for (int i = 0; i < Chains; ++i)
      sums[i] = sums[i] * factor + factor;
  for (int i = 0; i < Chains; ++i)
    ends[i] = sums[i];
}

static void copy(void *memory) {
  memcpy(memory, (char *)memory + Bytes, Bytes);
}

static void call(void *context) {
  double x[] = {1, 2, 3, 4};
  AutodiffTensor argument = {x, NULL, AutodiffF64, 1, {4}}, results[2];
  for (int i = 0; i < Calls; ++i) {
    if (autodiff_tiny_grad(context, &argument, results) != AutodiffSuccess)
      exit(1);
    autodiffTensorRelease(context, &results[0]);
    autodiffTensorRelease(context, &results[1]);
  }
}

static double getLeastSeconds(void (*volatile body)(void *), void *closure) {
  double least = 1e9;
  for (int round = 0; round < 100; ++round) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    body(closure);
    clock_gettime(CLOCK_MONOTONIC, &end);
    double seconds =
        end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec);
    least = seconds < least ? seconds : least;
  }
  return least;
}

int main(void) {
  void *memory = malloc(2 * Bytes), *context = autodiffContextCreate(0);
  if (!memory || !context)
    return 1;
  memset(memory, 1, 2 * Bytes);
  printf("%g ", 2.0 * Chains * Steps * sizeof(Vector) / sizeof(float) /
                    getLeastSeconds(multiply, NULL));
  printf("%g ", 2.0 * Bytes / getLeastSeconds(copy, memory));
  printf("%g\n", getLeastSeconds(call, context) / Calls);
  return 0;
}
