//===- Collectives.cpp - Sums across processes, by MPI --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// MPI is loaded at the first collective, and only under a launcher that has
// started several processes. MPICH and Open MPI differ in their handles, which
// are numbers in the one and addresses in the other.
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "autodiff/Runtime/Library.h"

#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>

using namespace autodiff::runtime;

namespace {
using Handle = uintptr_t;

struct Group {
  uint64_t hash;
  Handle communicator;
  Group *next;
};

struct Mpi {
  /// Leaves `problem` null if all is well.
  void start();
  /// Whether every member of `communicator` has come with the same `purpose`.
  bool agree(Handle communicator, uint64_t purpose) const;
  /// Null if memory has run out.
  const Group *getGroup(const int64_t *groups, int64_t groupSize,
                        uint64_t hash);

  const char *problem = nullptr;
  int rank = 0, size = 1;
  Handle world = 0, sum = 0, max = 0, types[AutodiffF64 + 1] = {};
  int (*allReduce)(const void *, void *, int, Handle, Handle, Handle) = nullptr;
  int (*split)(Handle, int, int, Handle *) = nullptr;
  int (*finalize)() = nullptr;
  Group *known = nullptr;
};
} // namespace

static constinit Mpi mpi;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static uint64_t mix(uint64_t hash, std::span<const int64_t> numbers) {
  for (int64_t number : numbers)
    hash = (hash ^ (hash >> 29) ^ uint64_t(number)) * 0x9E3779B97F4A7C15 + 1;
  return hash;
}

/// A process that ends in failure does not take leave, so that its launcher
/// stops the others.
static void leave(int status, void *) {
  if (status == 0 && mpi.agree(mpi.world, /*purpose=*/0))
    mpi.finalize();
}

/// MPICH's launcher overlooks a process that fails before it has started MPI,
/// and the others would wait for ever. Such a process says so on the launcher's
/// socket.
[[gnu::constructor]] static void watchForEarlyFailure() {
  static int descriptor;
  static struct stat given;
  const char *named = std::getenv("PMI_FD");
  if (!named || fstat(descriptor = std::atoi(named), &given) ||
      !S_ISSOCK(given.st_mode))
    return;
  on_exit(
      [](int status, void *) {
        constexpr char kAbort[] = "cmd=abort exitcode=1\n";
        struct stat now;
        if (status && !mpi.allReduce && !fstat(descriptor, &now) &&
            now.st_ino == given.st_ino)
          send(descriptor, kAbort, sizeof kAbort - 1, MSG_NOSIGNAL);
      },
      nullptr);
}

void Mpi::start() {
  const char *ofOpenMpi = std::getenv("OMPI_COMM_WORLD_SIZE"),
             *launched = ofOpenMpi ? ofOpenMpi : std::getenv("PMI_SIZE");
  const char *named = std::getenv("AUTODIFF_MPI_LIBRARY");
  if (!named && (!launched || std::atoi(launched) <= 1))
    return;
  void *library = dlopen(named       ? named
                         : ofOpenMpi ? "libmpi.so.40"
                                     : "libmpich.so.12",
                         RTLD_NOW | RTLD_GLOBAL);
  if (!library && !named && !ofOpenMpi)
    library = dlopen("libmpi.so.12", RTLD_NOW | RTLD_GLOBAL);
  problem = "cannot load the library of this launcher's MPI; name it in "
            "AUTODIFF_MPI_LIBRARY";
  bool isWhole = library;
  auto find = [&]<typename T>(T &symbol, const char *name) {
    isWhole = isWhole && (symbol = reinterpret_cast<T>(dlsym(library, name)));
  };
  int (*isStarted)(int *), (*initialize)(int *, char ***, int, int *),
      (*getRank)(Handle, int *), (*getSize)(Handle, int *);
  find(isStarted, "MPI_Initialized");
  find(initialize, "MPI_Init_thread");
  find(getRank, "MPI_Comm_rank");
  find(getSize, "MPI_Comm_size");
  find(allReduce, "MPI_Allreduce");
  find(split, "MPI_Comm_split");
  find(finalize, "MPI_Finalize");
  bool isOpenMpi = isWhole && dlsym(library, "ompi_mpi_comm_world");
  auto name = [&](Handle &handle, Handle inMpich, const char *inOpenMpi) {
    handle = inMpich;
    if (isOpenMpi)
      find(handle, inOpenMpi);
  };
  name(world, 0x44000000, "ompi_mpi_comm_world");
  name(sum, 0x58000003, "ompi_mpi_op_sum");
  name(max, 0x58000001, "ompi_mpi_op_max");
  name(types[AutodiffI64], 0x4C00083A, "ompi_mpi_int64_t");
  name(types[AutodiffF32], 0x4C00040A, "ompi_mpi_float");
  name(types[AutodiffF64], 0x4C00080B, "ompi_mpi_double");
  if (!isWhole)
    return;

  constexpr int kSerializedThreads = 2;
  int wasStarted = 0, granted;
  problem = "MPI has failed to start";
  if (isStarted(&wasStarted) ||
      (!wasStarted &&
       initialize(nullptr, nullptr, kSerializedThreads, &granted)) ||
      getRank(world, &rank) || getSize(world, &size))
    return;
  if (!wasStarted)
    on_exit(leave, nullptr);
  problem = launched && size != std::atoi(launched)
                ? "MPI's library sees other processes than its launcher started"
                : nullptr;
}

bool Mpi::agree(Handle communicator, uint64_t purpose) const {
  int64_t own[] = {int64_t(purpose >> 1), -int64_t(purpose >> 1)}, largest[2];
  return !allReduce(own, largest, 2, types[AutodiffI64], max, communicator) &&
         largest[0] == -largest[1];
}

const Group *Mpi::getGroup(const int64_t *groups, int64_t groupSize,
                           uint64_t hash) {
  for (Group *group = known; group; group = group->next)
    if (group->hash == hash)
      return group;
  auto *group = static_cast<Group *>(std::malloc(sizeof(Group)));
  if (!group)
    return nullptr;
  *group = {hash, 0, std::exchange(known, group)};
  split(world,
        int((std::find(groups, groups + size, rank) - groups) / groupSize),
        rank, &group->communicator);
  return group;
}

static void reduce(int64_t type, const char *x, std::span<const int64_t> shape,
                   const int64_t *groups, int64_t numGroups, int64_t groupSize,
                   char *out) {
  auto fail = [](AutodiffStatus status, const Message &cause) {
    Frame::current().fail(status, nullptr, cause);
  };
  if (mpi.problem)
    return fail(AutodiffSystemError, Message() << mpi.problem);
  if (numGroups && numGroups * groupSize != mpi.size)
    return fail(AutodiffCheckFailed,
                Message() << "the groups have " << numGroups * groupSize
                          << " ranks, but the job has " << int64_t(mpi.size));
  int64_t bytes = getArrayBytes(
      nullptr, int64_t(autodiffElementSize(AutodiffElementType(type))), shape);
  if (mpi.size == 1) {
    std::copy_n(x, bytes, out);
    return;
  }

  uint64_t layout =
               mix(numGroups + 1, std::span(groups, numGroups * groupSize)),
           contents = mix(layout + type, shape);
  bool agrees = mpi.agree(mpi.world, numGroups ? layout : contents);
  Handle communicator = mpi.world;
  if (agrees && numGroups) {
    const Group *group = mpi.getGroup(groups, groupSize, layout);
    if (!group)
      return fail(AutodiffOutOfMemory, Message() << "out of memory");
    agrees = mpi.agree(communicator = group->communicator, contents);
  }
  if (!agrees)
    return fail(AutodiffCheckFailed,
                Message() << "rank " << int64_t(mpi.rank)
                          << " is at this sum, but another has ended, or sums "
                             "another shape or type");

  if (type == AutodiffComplexF32 || type == AutodiffComplexF64)
    type = type == AutodiffComplexF32 ? AutodiffF32 : AutodiffF64;
  // MPI counts in an int.
  constexpr int64_t kMostBytes = 1 << 30;
  for (int64_t done = 0; done < bytes; done += kMostBytes)
    if (mpi.allReduce(x + done, out + done,
                      int(std::min(kMostBytes, bytes - done) /
                          autodiffElementSize(AutodiffElementType(type))),
                      mpi.types[type], mpi.sum, communicator))
      return fail(AutodiffSystemError, Message() << "MPI has failed to sum");
}

void autodiffRtAllReduce(int64_t type, const void *x, const int64_t *shape,
                         int64_t rank, const int64_t *groups, int64_t numGroups,
                         int64_t groupSize, void *out) {
  runLibrary([=] {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { mpi.start(); });
    pthread_mutex_lock(&mutex);
    reduce(type, static_cast<const char *>(x), std::span(shape, rank), groups,
           numGroups, groupSize, static_cast<char *>(out));
    pthread_mutex_unlock(&mutex);
  });
}
