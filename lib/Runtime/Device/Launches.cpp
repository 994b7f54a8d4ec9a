//===- Launches.cpp - Finding and launching kernels -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Device.h"

using namespace autodiff;
using namespace autodiff::runtime;

namespace {
/// The modules that a context has loaded, and their kernels.
class Modules : public Attachment {
public:
  explicit Modules(Device &) {}
  void close(Device &device) {
    for (const Module &module : modules) {
      device.driver.unloadModule(module.handle);
      std::destroy_at(module.kernels);
      std::free(module.kernels);
    }
  }

  /// Returns null if the call has failed. A kernel with a `number` that is not
  /// negative is looked up only once.
  cuda::Handle find(Device &device, const char *location,
                    const AutodiffDeviceImage *image, const char *name,
                    int64_t number);

private:
  struct Module {
    uint64_t hash;
    cuda::Handle handle;
    Vector<cuda::Handle> *kernels;
  };
  Vector<Module> modules;
};

/// It is followed by each parameter: its number of words, and those words.
struct Launch {
  const char *location;
  cuda::Handle kernel;
  int64_t numBlocks, numThreads, numParameters;

  bool issue(Device &device, cuda::Handle stream, void **parameters) const {
    return device.driver.check(
        device.driver.launch(kernel, numBlocks, 1, 1, numThreads, 1, 1,
                             /*sharedBytes=*/0, stream, parameters,
                             /*extra=*/nullptr),
        "in a kernel", location);
  }
};
} // namespace

cuda::Handle Modules::find(Device &device, const char *location,
                           const AutodiffDeviceImage *image, const char *name,
                           int64_t number) {
  const Driver &driver = device.driver;
  Module *module = std::ranges::find(modules, image->hash, &Module::hash);
  if (module == modules.end()) {
    Module loaded{image->hash, nullptr, create<Vector<cuda::Handle>>()};
    if (!loaded.kernels ||
        !driver.check(driver.loadModule(&loaded.handle, image + 1),
                      "to load the kernels") ||
        !modules.push(loaded)) {
      std::free(loaded.kernels);
      return nullptr;
    }
    module = modules.end() - 1;
  }
  Vector<cuda::Handle> &kernels = *module->kernels;
  if (number >= int64_t(kernels.size()) &&
      !kernels.grow(number + 1 - kernels.size()))
    return nullptr;
  cuda::Handle unnumbered = nullptr;
  cuda::Handle &kernel = number < 0 ? unnumbered : kernels[number];
  if (!kernel)
    driver.check(driver.getFunction(&kernel, module->handle, name),
                 "to find a kernel", location);
  return kernel;
}

/// Calls `send` with the launch, unless it is empty or the call has failed.
template <typename Send>
static void prepare(const char *location, const AutodiffDeviceImage *image,
                    const char *name, int64_t number, const char *checks,
                    int64_t numBlocks, int64_t numThreads, void **parameters,
                    Send send) {
  Device *device = numBlocks > 0 ? Device::get() : nullptr;
  auto *modules = device ? device->getAttachment<Modules>() : nullptr;
  if (!modules)
    return;
  if (numBlocks > cuda::kMaxBlocks)
    return Frame::current().fail(AutodiffSystemError, location,
                                 Message()
                                     << "this needs " << numBlocks
                                     << " blocks, more than a GPU can launch");
  cuda::Handle kernel = modules->find(*device, location, image, name, number);
  uint64_t sequenceNumber = device->numberLaunch(location, checks);
  parameters[0] = &device->failureRecord;
  parameters[1] = &sequenceNumber;
  if (!Frame::current().hasFailed())
    send(*device, Launch{location, kernel, numBlocks, numThreads, 0});
}

static bool issueLaunch(Device &device, void *payload, cuda::Handle stream) {
  auto *launch = static_cast<Launch *>(payload);
  void *parameters[AUTODIFF_MAX_PARAMETER_BYTES / 8];
  auto *word = reinterpret_cast<uint64_t *>(launch + 1);
  for (int64_t i = 0; i < launch->numParameters; ++i, word += 1 + *word)
    parameters[i] = word + 1;
  return launch->issue(device, stream, parameters);
}

void autodiffRtDeviceEnqueue(const char *location,
                             const AutodiffDeviceImage *image,
                             const char *kernel, const char *checks,
                             int64_t numBlocks, int64_t numThreads,
                             void **parameters, const int64_t *layout) {
  std::span sizes(layout + 2, layout[1]);
  auto countWords = [](int64_t bytes) { return size_t(bytes + 7) / 8; };
  auto send = [&](Device &device, Launch launch) {
    size_t numWords = sizes.size();
    for (int64_t bytes : sizes)
      numWords += countWords(bytes);
    auto *payload = static_cast<Launch *>(
        device.queue.append(issueLaunch, sizeof launch + 8 * numWords));
    if (!payload)
      return;
    launch.numParameters = std::ssize(sizes);
    *payload = launch;
    auto *word = reinterpret_cast<uint64_t *>(payload + 1);
    for (size_t i = 0; i < sizes.size(); ++i, word += 1 + *word) {
      *word = countWords(sizes[i]);
      std::memcpy(word + 1, parameters[i], sizes[i]);
    }
  };
  prepare(location, image, kernel, layout[0], checks, numBlocks, numThreads,
          parameters, send);
}

void autodiffRtDeviceLaunch(const char *location,
                            const AutodiffDeviceImage *image,
                            const char *kernel, const char *checks,
                            int64_t numBlocks, int64_t numThreads,
                            void **parameters) {
  prepare(location, image, kernel, /*number=*/-1, checks, numBlocks, numThreads,
          parameters, [&](Device &device, Launch launch) {
            if (device.queue.flush())
              launch.issue(device, device.stream, parameters);
          });
}
