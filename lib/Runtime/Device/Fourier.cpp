//===- Fourier.cpp - Fourier transforms by cuFFT --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Device.h"
#include "autodiff/Runtime/DeviceLibraries.h"

using namespace autodiff;
using namespace autodiff::runtime;

namespace {
struct Problem {
  long long extents[3], count, kind;
  bool operator==(const Problem &) const = default;
};

struct Plan {
  Problem problem;
  /// cuFFT refuses some sizes.
  bool isValid;
  int handle;
  size_t workspaceBytes;
};

class Plans : public Attachment {
public:
  explicit Plans(Device &device);
  void close(Device &device);

  /// Returns null if cuFFT cannot be used for `problem`.
  const Plan *find(Device &device, Problem problem);

  decltype(&cuda::cufftSetWorkArea) setWorkspace = nullptr;
  decltype(&cuda::cufftSetStream) setStream = nullptr;
  decltype(&cuda::cufftXtExec) execute = nullptr;

private:
  /// Each plan holds device memory.
  static constexpr size_t kMaxPlans = 64;

  bool isLoaded;
  decltype(&cuda::cufftCreate) createPlan = nullptr;
  decltype(&cuda::cufftDestroy) destroyPlan = nullptr;
  decltype(&cuda::cufftSetAutoAllocation) setAllocation = nullptr;
  decltype(&cuda::cufftMakePlanMany64) makePlan = nullptr;
  Vector<Plan> plans;
};

struct Transform {
  const char *location;
  void *input, *output, *workspace;
  int plan, direction;

  bool issue(Device &device, cuda::Handle stream) const {
    Plans &plans = *device.getAttachment<Plans>();
    auto check = [&](cuda::Status status) {
      return checkStatus(status, "cufft", location);
    };
    return check(plans.setStream(plan, stream)) &&
           check(plans.setWorkspace(plan, workspace)) &&
           check(plans.execute(plan, input, output, direction));
  }
};
} // namespace

Plans::Plans(Device &device) {
  Library library = device.driver.open("cufft", 12, 10);
  library.find(createPlan, "cufftCreate");
  library.find(destroyPlan, "cufftDestroy");
  library.find(setAllocation, "cufftSetAutoAllocation");
  library.find(makePlan, "cufftMakePlanMany64");
  library.find(setWorkspace, "cufftSetWorkArea");
  library.find(setStream, "cufftSetStream");
  library.find(execute, "cufftXtExec");
  isLoaded = !library.missing;
}

void Plans::close(Device &) {
  for (const Plan &plan : plans)
    destroyPlan(plan.handle);
  plans.truncate(0);
}

const Plan *Plans::find(Device &device, Problem problem) {
  Plan *plan = std::ranges::find(plans, problem, &Plan::problem);
  if (plan != plans.end())
    return plan->isValid ? plan : nullptr;
  if (plans.size() == kMaxPlans) {
    // Graphs and running work refer to the plans.
    device.wait();
    device.queue.clear();
    close(device);
  }
  Plan made{problem, false, 0, 0};
  if (!isLoaded || createPlan(&made.handle))
    return nullptr;
  // The last axis stays even if it has one point, since a real transform halves
  // that axis.
  long long extents[3];
  long long *end =
      std::remove_copy(problem.extents, problem.extents + 2, extents, 1);
  *end++ = problem.extents[2];
  made.isValid = !setAllocation(made.handle, /*isAutomatic=*/0) &&
                 !makePlan(made.handle, int(end - extents), extents, nullptr, 1,
                           0, nullptr, 1, 0, int(problem.kind), problem.count,
                           &made.workspaceBytes);
  return plans.push(made) && made.isValid ? plans.end() - 1 : nullptr;
}

void autodiffRtDeviceFourier(int64_t type, void *x, int64_t count, int64_t n0,
                             int64_t n1, int64_t n2, int64_t isReal,
                             int64_t inverse, void *out, int64_t *isDone) {
  *isDone = 0;
  bool isDouble = type == AutodiffF64;
  int kind = !isReal   ? (isDouble ? cuda::kZ2Z : cuda::kC2C)
             : inverse ? (isDouble ? cuda::kZ2D : cuda::kC2R)
                       : (isDouble ? cuda::kD2Z : cuda::kR2C);
  Device *device = count && n0 && n1 && n2 ? Device::get() : nullptr;
  auto *plans = device ? device->getAttachment<Plans>() : nullptr;
  const Plan *plan =
      plans ? plans->find(*device, {{n0, n1, n2}, count, kind}) : nullptr;
  void *workspace =
      plan ? device->memory.allocate(nullptr, plan->workspaceBytes) : nullptr;
  if (!workspace)
    return;
  device->queue.append(Transform{Frame::current().call.location, x, out,
                                 getElements(workspace), plan->handle,
                                 inverse ? cuda::kInverse : cuda::kForward});
  autodiffRtRelease(workspace);
  *isDone = 1;
}
