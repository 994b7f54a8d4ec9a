//===- Collectives.cpp - Sums across processes, by MPI --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "Mpi.h"
#include "autodiff/Runtime/Library.h"

#include <cstdlib>

using namespace autodiff::runtime;

namespace {
struct Group {
  uint64_t hash;
  Mpi::Handle communicator;
  Group *next;
};
} // namespace

static uint64_t mix(uint64_t hash, std::span<const int64_t> numbers) {
  for (int64_t number : numbers)
    hash = (hash ^ (hash >> 29) ^ uint64_t(number)) * 0x9E3779B97F4A7C15 + 1;
  return hash;
}

/// Returns the communicator for the row of `groups` that contains this process,
/// which is cached by `hash`. Returns null if memory has run out.
static const Group *getGroup(const Mpi &mpi, const int64_t *groups,
                             int64_t groupSize, uint64_t hash) {
  // The lock on MPI guards this list.
  static Group *known = nullptr;
  for (Group *group = known; group; group = group->next)
    if (group->hash == hash)
      return group;
  auto *group = static_cast<Group *>(std::malloc(sizeof(Group)));
  if (!group)
    return nullptr;
  *group = {hash, 0, std::exchange(known, group)};
  int64_t position = std::find(groups, groups + mpi.size, mpi.rank) - groups;
  mpi.split(mpi.world, int(position / groupSize), mpi.rank,
            &group->communicator);
  return group;
}

static void reduce(const Mpi &mpi, int64_t type, const char *x,
                   std::span<const int64_t> shape, const int64_t *groups,
                   int64_t numGroups, int64_t groupSize, char *out) {
  auto fail = [](AutodiffStatus status, const Message &cause) {
    Frame::current().fail(status, nullptr, cause);
  };
  if (const char *problem = mpi.findProblem())
    return fail(AutodiffSystemError, Message() << problem);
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
  Mpi::Handle communicator = mpi.world;
  if (agrees && numGroups) {
    const Group *group = getGroup(mpi, groups, groupSize, layout);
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
  // MPI takes the number of elements as an `int`, so large arrays are split.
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
    Mpi::Lock lock;
    reduce(lock.get(), type, static_cast<const char *>(x),
           std::span(shape, rank), groups, numGroups, groupSize,
           static_cast<char *>(out));
  });
}
