//===- Blas.cpp - Matrix products by cuBLAS -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Blas.h"

#include <climits>

using namespace autodiff;
using namespace autodiff::runtime;

using Loop = AutodiffContractionLoop;

/// The compiler's own kernel is as fast as cuBLAS on fewer multiplications.
static constexpr double kMinMultiplications = 1 << 22;

Blas::Blas(Device &device) {
  Library library = device.driver.open("cublas", 13, 11);
  decltype(&cuda::cublasCreate_v2) createHandle = nullptr;
  library.find(createHandle, "cublasCreate_v2");
  library.find(destroyHandle, "cublasDestroy_v2");
  library.find(setStream, "cublasSetStream_v2");
  library.find(setWorkspace, "cublasSetWorkspace_v2");
  library.find(multiply, "cublasGemmStridedBatchedEx");
  cuda::TriangularSolve **next = solve;
#define FIND(T) library.find(*next++, "cublas" #T "trsm_v2");
  AUTODIFF_BLAS_TYPES(FIND)
#undef FIND
  if (library.missing || createHandle(&handle))
    handle = nullptr;
  const char *wish = std::getenv("AUTODIFF_CUDA_TF32");
  allowsTf32 = wish && std::strcmp(wish, "1") == 0;
}

void Blas::close(Device &) {
  if (handle)
    destroyHandle(handle);
}

Blas *Blas::get(Device &device) {
  auto *blas = device.getAttachment<Blas>();
  if (blas && blas->handle && !blas->workspace)
    blas->workspace = device.memory.reserve(nullptr, kWorkspaceBytes);
  return blas && blas->workspace ? blas : nullptr;
}

bool Blas::bind(cuda::Handle stream, const char *location) {
  // Setting the stream drops the workspace. Without one, cuBLAS would allocate
  // inside a graph.
  return checkStatus(setStream(handle, stream), "cublas", location) &&
         checkStatus(setWorkspace(handle, std::bit_cast<void *>(workspace),
                                  kWorkspaceBytes),
                     "cublas", location);
}

namespace {
/// A batch of column-major products, with the parameters of cuBLAS.
struct Product {
  const char *location;
  const void *a, *b;
  void *c;
  int64_t strideA, strideB, strideC;
  cuda::Operation operationA, operationB;
  int m, n, k, count, lda, ldb, ldc, type, computeType, isFresh;

  bool issue(Device &device, cuda::Handle stream) const {
    static constexpr float kFloats[] = {1, 0};
    static constexpr double kDoubles[] = {1, 0};
    auto get = [&](int position) -> const void * {
      if (type == cuda::kReal32)
        return &kFloats[position];
      return &kDoubles[position];
    };
    Blas &blas = *Blas::get(device);
    return blas.bind(stream, location) &&
           checkStatus(blas.multiply(blas.handle, operationA, operationB, m, n,
                                     k, get(0), a, type, lda, strideA, b, type,
                                     ldb, strideB, get(isFresh), c, type, ldc,
                                     strideC, count, computeType,
                                     cuda::kDefaultAlgorithm),
                       "cublas", location);
  }
};
} // namespace

/// Merges `loops` into one, if they walk each operand as one loop would. Loops
/// for which `belongs` fails are left out.
template <typename Belongs>
static std::optional<Loop> mergeLoops(std::span<const Loop> loops,
                                      Belongs belongs) {
  auto counts = [&](const Loop &loop) {
    return loop.extent != 1 && belongs(loop);
  };
  auto getLeast = [](const Loop &loop) {
    return loop.strideC ? loop.strideC : loop.strideA;
  };
  Loop merged{1, 0, 0, 0};
  int64_t left = std::ranges::count_if(loops, counts);
  for (const Loop &loop : loops)
    if (counts(loop) &&
        (merged.extent == 1 || getLeast(loop) < getLeast(merged)))
      merged = loop;
  for (; left > 1; --left) {
    auto next = std::ranges::find_if(loops, [&](const Loop &loop) {
      return counts(loop) && loop.strideA == merged.strideA * merged.extent &&
             loop.strideB == merged.strideB * merged.extent &&
             loop.strideC == merged.strideC * merged.extent;
    });
    if (next == loops.end() || !getLeast(merged))
      return std::nullopt;
    merged.extent *= next->extent;
  }
  if (merged.extent > INT_MAX ||
      std::min({merged.strideA, merged.strideB, merged.strideC}) < 0)
    return std::nullopt;
  return merged;
}

/// The leading dimension with which a matrix of these extents and strides is
/// column-major, or 0 if there is none.
static int getLeadingDimension(int64_t rows, int64_t rowStride, int64_t columns,
                               int64_t columnStride) {
  int64_t leading = columns == 1 ? rows : columnStride;
  return (rows == 1 || rowStride == 1) && leading >= rows && leading <= INT_MAX
             ? int(leading)
             : 0;
}

/// Describes an operand that may be transposed. Returns false if it cannot.
static bool describe(int64_t rows, int64_t rowStride, int64_t columns,
                     int64_t columnStride, cuda::Operation &operation,
                     int &leading) {
  leading = getLeadingDimension(rows, rowStride, columns, columnStride);
  operation = leading ? cuda::Plain : cuda::Transposed;
  if (!leading) // NOLINTNEXTLINE(readability-suspicious-call-argument)
    leading = getLeadingDimension(columns, columnStride, rows, rowStride);
  return leading;
}

/// Fills in the shapes of `product`, or returns false if cuBLAS cannot run it.
static bool matchProduct(std::span<const Loop> loops, Product &product) {
  auto depth =
      mergeLoops(loops, [](const Loop &loop) { return !loop.strideC; });
  auto along = [&](bool inA, bool inB) {
    return mergeLoops(loops, [=](const Loop &loop) {
      return loop.strideC && bool(loop.strideA) == inA &&
             bool(loop.strideB) == inB;
    });
  };
  auto rows = along(true, false), columns = along(false, true);
  auto batch = along(true, true), neither = along(false, false);
  if (!depth || !rows || !columns || !batch || !neither || neither->extent != 1)
    return false;
  // The result must be column-major. If it is not, its transpose may be.
  if (!getLeadingDimension(rows->extent, rows->strideC, columns->extent,
                           columns->strideC)) {
    std::swap(rows, columns);
    std::swap(product.a, product.b);
    for (Loop *loop : {&*depth, &*rows, &*columns, &*batch})
      std::swap(loop->strideA, loop->strideB);
  }
  product.m = int(rows->extent);
  product.n = int(columns->extent);
  product.k = int(depth->extent);
  product.count = int(batch->extent);
  product.strideA = batch->strideA;
  product.strideB = batch->strideB;
  product.strideC = batch->strideC;
  product.ldc = getLeadingDimension(product.m, rows->strideC, product.n,
                                    columns->strideC);
  return product.ldc &&
         describe(product.m, rows->strideA, product.k, depth->strideA,
                  product.operationA, product.lda) &&
         describe(product.k, depth->strideB, product.n, columns->strideB,
                  product.operationB, product.ldb);
}

void autodiffRtDeviceContract(AutodiffElementType type, const void *a,
                              const void *b, void *c, const Loop *loops,
                              int64_t numLoops, int64_t freshCount,
                              int64_t areWidened, int64_t *isDone) {
  *isDone = 0;
  std::span all(loops, numLoops);
  double work = 1;
  for (const Loop &loop : all)
    work *= double(std::max<int64_t>(loop.extent, 0));
  Product product = {};
  product.a = a;
  product.b = b;
  product.c = c;
  Device *device = Device::get();
  if (!device || work < kMinMultiplications || !matchProduct(all, product))
    return;
  Blas *blas = Blas::get(*device);
  if (!blas)
    return;
  product.location = Frame::current().call.location;
  product.isFresh = freshCount >= 0;
  product.type = type == AutodiffF32 ? cuda::kReal32 : cuda::kReal64;
  product.computeType = type == AutodiffF64              ? cuda::kCompute64
                        : areWidened || blas->allowsTf32 ? cuda::kComputeTf32
                                                         : cuda::kCompute32;
  device->queue.append(product);
  *isDone = 1;
}
