// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
// Calls a compiled gradient from three threads. Each recovers from failures.

#include "loss.h" // autodiff-compile loss.mlir --grad --wrt=1 -o loss.so

#include <pthread.h>
#include <stdio.h>

static void *work(void *report) {
  AutodiffContext *context = autodiffContextCreate(/*threads=*/2);
  int64_t indptr[] = {0, 1, 2}, indices[] = {1, 0}, shape[] = {2, 2};
  double values[] = {2, 3}, x[] = {5, 7};
  AutodiffTensor results[2];
  AutodiffTensor arguments[] = {{indptr, NULL, AutodiffI64, 1, {3}},
                                {indices, NULL, AutodiffI64, 1, {2}},
                                {values, NULL, AutodiffF64, 1, {2}},
                                {shape, NULL, AutodiffI64, 1, {2}},
                                {x, NULL, AutodiffF64, 1, {2}}};
  for (int round = 0; round < 20 && context; ++round) {
    char error[200] = "";
    indices[1] = 9;
    if (autodiff_loss_grad(context, arguments, results) == AutodiffCheckFailed)
      snprintf(error, sizeof error, "%s", autodiffContextError(context));

    indices[1] = 0;
    if (autodiff_loss_grad(context, arguments, results) != AutodiffSuccess)
      break;
    const double *loss = results[0].data, *slopes = results[1].data;
    snprintf(report, 300, "%d: %g [%g, %g] after %s", round, *loss, slopes[0],
             slopes[results[1].shape[0] - 1], error);
    autodiffTensorRelease(context, &results[0]);
    autodiffTensorRelease(context, &results[1]);
  }
  autodiffContextDestroy(context);
  return NULL;
}

int main(void) {
  pthread_t threads[3];
  char reports[3][300] = {""};
  for (int i = 0; i < 3; ++i)
    pthread_create(&threads[i], NULL, work, reports[i]);
  for (int i = 0; i < 3; ++i) {
    pthread_join(threads[i], NULL);
    puts(reports[i]);
  }
  return 0;
}
