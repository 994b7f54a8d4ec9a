// A host that takes the steps that its arguments name. It declares what it
// needs of MPI, so that the tests need no headers of it.
#include "sum.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef OPEN_MPI
typedef struct Communicator *Handle;
extern struct Communicator world __asm__("ompi_mpi_comm_world");
#define WORLD (&world)
#else
typedef int Handle;
#define WORLD 0x44000000
#endif

int startMpi(int *argc, char ***argv) __asm__("MPI_Init");
int finalizeMpi(void) __asm__("MPI_Finalize");
int waitForAll(Handle communicator) __asm__("MPI_Barrier");

static void sum(void) {
  double one = 1;
  AutodiffContext *context = autodiffContextCreate(1);
  AutodiffTensor argument = {&one, NULL, AutodiffF64, 0, {0}}, result;
  if (autodiff_sum(context, &argument, &result) == AutodiffSuccess)
    printf("sum %g\n", *(double *)result.data);
  else
    printf("%s\n", autodiffContextError(context));
  fflush(stdout);
  autodiffContextDestroy(context);
}

static int takeStep(const char *step) {
  if (!strcmp(step, "start"))
    return startMpi(NULL, NULL) || waitForAll(WORLD);
  if (!strcmp(step, "finalize"))
    return finalizeMpi();
  if (!strcmp(step, "hide-launcher"))
    return clearenv();
  if (!strcmp(step, "sum"))
    return sum(), 0;

  int wanted = !strcmp(step, "child-fails"), status = -1;
  pid_t child = fork();
  if (!child && !strcmp(step, "child-sums"))
    sum();
  if (!child)
    exit(wanted);
  return waitpid(child, &status, 0) != child || !WIFEXITED(status) ||
         WEXITSTATUS(status) != wanted;
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; ++i)
    if (takeStep(argv[i]))
      return 1;
  return 0;
}
