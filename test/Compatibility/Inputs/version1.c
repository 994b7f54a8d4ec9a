// A host of version 1 of the C ABI. It has its own declarations, as a program
// that was compiled then has in effect.

#include <stdint.h>
#include <stdio.h>

struct Tensor {
  void *data, *owner;
  int32_t elementType, rank;
  int64_t shape[16];
};

int32_t autodiffAbiVersion(void);
void *autodiffContextCreate(int32_t threads);
void autodiffContextDestroy(void *context);
const char *autodiffContextError(const void *context);
void autodiffTensorRelease(void *context, struct Tensor *result);
int autodiff_f(void *context, const struct Tensor *in, struct Tensor *out);

static void call(void *context, const struct Tensor *arguments) {
  struct Tensor row;
  int status = autodiff_f(context, arguments, &row);
  printf("status %d: ", status);
  if (status) {
    puts(autodiffContextError(context));
    return;
  }
  const double *values = row.data;
  printf("type %d, rank %d, extent %d: %g %g\n", row.elementType, row.rank,
         (int)row.shape[0], values[0], values[1]);
  autodiffTensorRelease(context, &row);
}

int main(void) {
  double x[] = {1, 2, 3, 4}, y[] = {5, 6, 7, 8};
  int64_t i = 1;
  struct Tensor arguments[] = {
      {x, 0, 8, 2, {2, 2}}, {y, 0, 8, 2, {2, 2}}, {&i, 0, 4, 0, {0}}};
  void *context = autodiffContextCreate(1);
  call(context, arguments);
  i = 2;
  call(context, arguments);
  arguments[2].elementType = 3;
  call(context, arguments);
  autodiffContextDestroy(context);
  return autodiffAbiVersion() < 1;
}
