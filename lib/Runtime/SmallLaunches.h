//===- SmallLaunches.h - Whether small kernels gain from threads *- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_SMALLLAUNCHES_H
#define AUTODIFF_LIB_RUNTIME_SMALLLAUNCHES_H

#include <cstdint>

namespace autodiff::runtime {

/// A launch of a few tasks moves its data to another core's cache, and the next
/// kernel moves it back. Whether that pays depends on the distance between the
/// cores. So this times some calls of a function with other limits on the
/// launches that stay on one thread, and keeps to the fastest.
/// Results do not depend on the choice.
///
/// The few tasks of a launch may be long ones, as those of a matrix product
/// are. Such a launch is known by its times, and always gets threads.
class SmallLaunches {
public:
  static constexpr int64_t kMostTasks = 16;

  /// `function` tells one function from another.
  void beginCall(const void *function);
  void endCall();
  /// Learns from a call that took `time`.
  void record(int64_t time);

  /// A hash that tells most launches apart.
  using Key = uint8_t;
  static Key getKey(const void *task, int64_t numTasks);
  /// Records a small launch of `numTasks`, and says whether it should use
  /// threads.
  bool askForThreads(Key key, int64_t numTasks) {
    hasAsked = true;
    return longVotes[key] > 0 || numTasks > (isTrial() ? rivals[0] : limit);
  }
  /// These two time a launch, in the calls that are timed.
  void beginLaunch();
  void endLaunch(Key key);
  /// Learns from a launch that took `time`.
  void recordLaunch(Key key, int64_t time);

private:
  /// A trial takes two calls, since the first has to move the data.
  bool isTrial() const { return callsToTrial <= 0; }

  const void *function = nullptr;
  bool hasAsked = false;
  /// The most tasks that run on one thread, and the other choices in the order
  /// of their trials.
  int64_t limit = 1, rivals[2] = {4, kMostTasks};
  int32_t callsToTrial = 3, interval = 8;
  /// When this call began, and the least time of the last two before a trial.
  int64_t start = 0, usual = INT64_MAX;
  int64_t launchStart = 0;
  /// For each key, how many more of its recent launches were long than short.
  int8_t longVotes[UINT8_MAX + 1] = {};
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_SMALLLAUNCHES_H
