// Calls a gradient from several threads, each of which recovers from a failure.

#include "loss.h"

#include <pthread.h>
#include <stdio.h>

typedef struct Outcome {
  double loss, slope;
  int64_t extent;
  AutodiffStatus refusal;
  char error[200];
} Outcome;

static void *work(void *closure) {
  Outcome *outcome = closure;
  AutodiffContext *context = autodiffContextCreate(2);
  double x[] = {1, 2, 3};
  int64_t places[] = {2, 5};
  AutodiffTensor arguments[] = {{x, NULL, AutodiffF64, 1, {3}},
                                {places, NULL, AutodiffI64, 1, {2}}};
  AutodiffTensor results[2];
  for (int round = 0; round < 20; ++round) {
    places[1] = 5;
    outcome->refusal = autodiff_loss_grad(context, arguments, results);
    snprintf(outcome->error, sizeof outcome->error, "%s",
             autodiffContextError(context));
    places[1] = 2;
    if (autodiff_loss_grad(context, arguments, results) != AutodiffSuccess)
      break;
    outcome->loss += *(double *)results[0].data;
    outcome->slope += ((double *)results[1].data)[2];
    outcome->extent = results[1].shape[0];
    autodiffTensorRelease(context, &results[0]);
    autodiffTensorRelease(context, &results[1]);
  }
  autodiffContextDestroy(context);
  return NULL;
}

int main(void) {
  pthread_t threads[3];
  Outcome outcomes[3] = {0};
  for (int i = 0; i < 3; ++i)
    pthread_create(&threads[i], NULL, work, &outcomes[i]);
  for (int i = 0; i < 3; ++i) {
    pthread_join(threads[i], NULL);
    printf("%g %g %d %d %s\n", outcomes[i].loss, outcomes[i].slope,
           (int)outcomes[i].extent, outcomes[i].refusal == AutodiffCheckFailed,
           outcomes[i].error);
  }
  return 0;
}
