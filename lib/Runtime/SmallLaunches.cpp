//===- SmallLaunches.cpp - Whether small kernels gain from threads --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SmallLaunches.h"

#include <algorithm>
#include <ctime>

using namespace autodiff::runtime;

/// Trials that change nothing come ever more seldom, down to this many calls.
static constexpr int32_t kLongestInterval = 256;
/// Moving its data is a small part of a launch of this many nanoseconds.
static constexpr int64_t kLongLaunch = 50'000;

static int64_t getNanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void SmallLaunches::beginCall(const void *called) {
  if (called != function) {
    *this = {};
    function = called;
  }
  start = hasAsked && callsToTrial <= 2 ? getNanoseconds() : 0;
}

void SmallLaunches::endCall() {
  if (hasAsked)
    record(start ? getNanoseconds() - start : INT64_MAX);
}

void SmallLaunches::record(int64_t time) {
  if (!isTrial())
    usual = std::min(usual, time);
  if (callsToTrial-- >= 0)
    return;
  bool isFaster = time < usual - usual / 32;
  if (isFaster)
    std::swap(limit, rivals[0]);
  std::swap(rivals[0], rivals[1]);
  interval = isFaster ? 16 : std::min(2 * interval, kLongestInterval);
  callsToTrial = interval;
  usual = INT64_MAX;
}

SmallLaunches::Key SmallLaunches::getKey(const void *task, int64_t numTasks) {
  // Fibonacci hashing, which takes the high bits of a product.
  return (reinterpret_cast<uintptr_t>(task) + numTasks) * 0x9E3779B97F4A7C15 >>
         56;
}

void SmallLaunches::beginLaunch() {
  if (start)
    launchStart = getNanoseconds();
}

void SmallLaunches::endLaunch(Key key) {
  if (start)
    recordLaunch(key, getNanoseconds() - launchStart);
}

void SmallLaunches::recordLaunch(Key key, int64_t time) {
  // A launch that was descheduled must not outvote the others.
  constexpr int kMostVotes = 8;
  longVotes[key] =
      int8_t(std::clamp(longVotes[key] + (time >= kLongLaunch ? 1 : -1),
                        -kMostVotes, kMostVotes));
}
