//===- train.c - Runs an exported step of training ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// usage: train STATE.safetensors TOKENS LENGTH
//
// Trains on each run of LENGTH tokens, which are int64. The state is mapped
// into memory, so the steps update the file itself.
//
//===----------------------------------------------------------------------===//

#include "step.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kNumArguments = sizeof autodiff_step_names / sizeof(char *) };

static char *skipPast(char *text, const char *key) {
  char *found = strstr(text, key);
  if (!found)
    errx(1, "the state lacks %s", key);
  return found + strlen(key);
}

/// `header` is the file's JSON, and `data` what follows that.
static AutodiffTensor findTensor(char *header, char *data, const char *name) {
  char key[256];
  snprintf(key, sizeof key, "\"%s\":{", name);
  char *entry = skipPast(header, key);
  AutodiffTensor tensor = {0};
  tensor.elementType =
      *skipPast(entry, "\"dtype\":\"") == 'I' ? AutodiffI64 : AutodiffF32;
  for (char *next = skipPast(entry, "\"shape\":["); *next != ']';
       next += *next == ',')
    tensor.shape[tensor.rank++] = strtoll(next, &next, 10);
  tensor.data = data + strtoll(skipPast(entry, "\"data_offsets\":["), NULL, 10);
  return tensor;
}

static char *mapFile(const char *path, off_t *size) {
  int file = open(path, O_RDWR);
  *size = lseek(file, 0, SEEK_END);
  char *bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (file < 0 || bytes == MAP_FAILED)
    err(1, "cannot map %s", path);
  return bytes;
}

int main(int argc, char **argv) {
  int64_t length = argc == 4 ? atoll(argv[3]) : 0;
  if (length <= 0)
    errx(1, "usage: train STATE.safetensors TOKENS LENGTH");
  off_t stateSize, tokensSize;
  char *state = mapFile(argv[1], &stateSize);
  int64_t *tokens = (int64_t *)mapFile(argv[2], &tokensSize);
  size_t headerSize = *(uint64_t *)state;
  char *header = strndup(state + 8, headerSize);

  AutodiffTensor arguments[kNumArguments] =
      {{tokens, NULL, AutodiffI64, 2, {1, length}}},
                 loss;
  for (int i = 1; i < kNumArguments; ++i)
    arguments[i] =
        findTensor(header, state + 8 + headerSize, autodiff_step_names[i]);

  AutodiffContext *context = autodiffContextCreate(0);
  for (int64_t step = 0; step < tokensSize / 8 / length; ++step) {
    arguments[0].data = tokens + step * length;
    if (autodiff_step(context, arguments, &loss) != AutodiffSuccess)
      errx(1, "%s", autodiffContextError(context));
    printf("%.6f\n", *(float *)loss.data);
    autodiffTensorRelease(context, &loss);
  }
  autodiffContextDestroy(context);
  free(header);
}
