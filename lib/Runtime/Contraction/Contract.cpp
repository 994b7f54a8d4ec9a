//===- Contract.cpp - Sharing a contraction among threads -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A contraction is planned once, and then cut along some of its loops into
// pieces. Those that run at once write to different elements. Cuts that affect
// the order of a sum depend only on the loops, so results are reproducible. The
// other cuts depend on the number of threads.
//
//===----------------------------------------------------------------------===//

#include "Contract.h"

#include "../Call.h"
#include "../Processor.h"
#include "Epilogue.h"
#include "Plan.h"
#include "Winograd.h"

#include <cstring>
#include <numeric>
#include <unistd.h>

using namespace autodiff::runtime;

/// A contraction with at most this many points is faster to run than to plan.
static constexpr int64_t kTinyPoints = 64;
/// A smaller one is not worth weighing other methods for.
static constexpr int64_t kLeastDetourPoints = 1 << 17;
/// A task should take much longer than its dispatch to a thread.
static constexpr double kLeastTaskCycles = 12'000;

//===----------------------------------------------------------------------===//
// The processor
//===----------------------------------------------------------------------===//

static int64_t detectCacheBytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
    return bytes;
#endif
  return 512 << 10;
}

namespace {
struct Processor {
  InstructionSet instructionSet;
  /// The size of the second-level cache.
  int64_t cacheBytes;
};
} // namespace

static const Processor &getProcessor() {
  static Processor processor;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    processor = {AUTODIFF_FOR_PROCESSOR(), detectCacheBytes()};
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx512bf16"))
      processor.instructionSet.pairs = nullptr;
#endif
  });
  return processor;
}

//===----------------------------------------------------------------------===//
// Cutting into pieces
//===----------------------------------------------------------------------===//

/// Whether points that differ along `loop` always write different elements of
/// C, which holds if the loop acts as a digit of a mixed-radix offset. Strides
/// of C must not be negative.
static bool separatesC(const Contraction &contraction, const Loop &loop) {
  const Loops *groups[] = {&contraction.batch, &contraction.rows,
                           &contraction.columns};
  // The loops with shorter strides must together span less than one step of
  // `loop`. Together with `loop`, they must span less than the smallest step
  // that the longer strides can make.
  int64_t reach = 0, longerStep = 0;
  for (const Loops *group : groups) {
    for (const Loop &other : *group) {
      if (&other == &loop || other.extent == 1)
        continue;
      if (other.c <= loop.c)
        reach += other.c * (other.extent - 1);
      else
        longerStep = std::gcd(longerStep, other.c);
    }
  }
  return reach < loop.c &&
         (!longerStep || reach + loop.c * (loop.extent - 1) < longerStep);
}

/// The fewest steps of `loop` that form a band, such that only neighbouring
/// bands write the same elements of C.
static int64_t getLeastBand(const Contraction &contraction, const Loop &loop) {
  int64_t reach = 0;
  for (const Loops *group :
       {&contraction.batch, &contraction.rows, &contraction.columns})
    for (const Loop &other : *group)
      if (&other != &loop &&
          (other.c <= loop.c || !separatesC(contraction, other)))
        reach += other.c * (other.extent - 1);
  return std::max<int64_t>(reach / loop.c, 1);
}

namespace {
/// The pieces of a contraction: a grid with one axis for each loop that is cut.
class Pieces {
public:
  explicit Pieces(const Contraction &whole) : whole(whole) {}

  int64_t size() const { return count; }

  /// Cuts the outer loops of a group into about `wanted` pieces, and gives
  /// their number. The innermost loop is cut only at multiples of `step`.
  int64_t cut(Loops Contraction::*group, int64_t wanted, int64_t step) {
    int64_t pieces = 1;
    const Loops &loops = whole.*group;
    for (int i = loops.size() - 1; i >= 0 && pieces < wanted; --i) {
      if (whole.overlaps && loops[i].c && !separatesC(whole, loops[i]))
        continue;
      int64_t loopStep = i == 0 ? step : 1;
      int64_t parts = std::min(divideCeil(loops[i].extent, loopStep),
                               divideCeil(wanted, pieces));
      if (parts > 1)
        cuts[numCuts++] = {group, i, loopStep, parts};
      pieces *= parts;
    }
    count *= pieces;
    return pieces;
  }

  /// Cuts a loop along which points overlap in C, such as a position of a
  /// convolution, into at most `wanted` pairs of bands. This must be the last
  /// cut. If it is made, the even pieces and the odd ones must run in turn.
  bool cutIntoBands(int64_t wanted, const Plan &plan) {
    Cut best = {};
    for (auto [group, innerStep] : {std::pair(&Contraction::rows, plan.rowStep),
                                    {&Contraction::columns, plan.columnStep}}) {
      const Loops &loops = whole.*group;
      for (int i = 0; i < loops.size(); ++i) {
        if (separatesC(whole, loops[i]))
          continue;
        int64_t step = i == 0 ? innerStep : 1;
        int64_t steps = divideCeil(getLeastBand(whole, loops[i]), step);
        int64_t parts =
            2 * std::min(loops[i].extent / step / steps / 2, wanted);
        if (parts > best.parts)
          best = {group, i, step, parts};
      }
    }
    if (best.parts <= 2)
      return false;
    cuts[numCuts++] = best;
    count *= best.parts;
    return true;
  }

  /// The piece at `index`. The first cut varies slowest.
  Contraction get(int64_t index) const {
    Contraction piece = whole;
    for (int i = numCuts - 1; i >= 0; index /= cuts[i--].parts) {
      const Cut &cut = cuts[i];
      Loop &loop = (piece.*cut.group)[cut.position];
      int64_t steps = divideCeil(loop.extent, cut.step);
      int64_t part = index % cut.parts;
      int64_t begin = steps * part / cut.parts * cut.step;
      int64_t end = steps * (part + 1) / cut.parts * cut.step;
      loop.extent = std::min(end, loop.extent) - begin;
      piece.a += begin * loop.a;
      piece.b += begin * loop.b;
      piece.c += begin * loop.c;
    }
    return piece;
  }

private:
  struct Cut {
    Loops Contraction::*group;
    int position;
    int64_t step, parts;
  };

  const Contraction &whole;
  Cut cuts[Loops::kCapacity];
  int numCuts = 0;
  int64_t count = 1;
};
} // namespace

/// Cuts the batch, the rows and the columns until every thread has work. It
/// cuts further while that is cheap, so that work stealing can balance the
/// load.
static void cutForThreads(Pieces &pieces, const Contraction &contraction,
                          const Plan &plan, int64_t threads) {
  // B is packed again for each piece of the rows, and A is read again for each
  // piece of the columns.
  constexpr int64_t kAmpleRows = 256, kAmpleColumns = 128, kPerThread = 8;
  auto affordable = int64_t(plan.cycles / kLeastTaskCycles);
  threads = std::min(threads, affordable);
  if (threads <= 1)
    return;
  int64_t most = std::min(affordable / threads, kPerThread) * threads;
  pieces.cut(&Contraction::batch, most / pieces.size(), 1);

  int64_t rows = contraction.rows.getNumPoints();
  int64_t columns = contraction.columns.getNumPoints();
  int64_t rowStep = contraction.epilogue
                        ? contraction.epilogue->getRowStep(plan)
                        : plan.rowStep;
  int64_t rowParts = 1, columnParts = 1;
  for (int64_t total = pieces.size(); total < most;) {
    int64_t missing = threads / std::gcd(threads, total), factor = 2;
    while (missing > 1 && missing % factor)
      ++factor;
    int64_t pieceRows = rows / (rowParts * factor);
    int64_t pieceColumns = columns / (columnParts * factor);
    bool isNeeded = missing > 1 && total < 4 * threads;
    bool canCutRows = pieceRows >= (isNeeded ? rowStep : kAmpleRows);
    bool canCutColumns =
        pieceColumns >= std::max(plan.columnStep, isNeeded ? 0 : kAmpleColumns);
    if (!canCutRows && !canCutColumns && factor > 2) {
      // Halves still feed most of the threads.
      threads = int64_t(std::bit_floor(uint64_t(threads)));
      continue;
    }
    if ((!canCutRows && !canCutColumns) || (!isNeeded && total * factor > most))
      break;
    bool cutsRows = canCutRows && (!canCutColumns || pieceRows > pieceColumns);
    (cutsRows ? rowParts : columnParts) *= factor;
    total *= factor;
  }
  pieces.cut(&Contraction::rows, rowParts, rowStep);
  pieces.cut(&Contraction::columns, columnParts, plan.columnStep);
}

/// The tasks to aim at in each turn of bands. Two threads get as many as 64 do,
/// so a task is longer than others need to be.
static int64_t countBandTasks(const Plan &plan) {
  return std::min<int64_t>(64, int64_t(plan.cycles / (8 * kLeastTaskCycles)));
}

/// Chooses the number of partial sums into which to split the depth (split-K).
/// Without that split, a small result cannot keep many threads busy.
static int64_t countPartialSums(const Contraction &contraction,
                                const Plan &plan, int64_t outputs) {
  constexpr int64_t kMostOutputs = 32 << 10, kMostElements = 512 << 10;
  // The sums of a large result may take a small part of what the operands do.
  // Pieces of the depth pack nothing twice, as other pieces would.
  constexpr int64_t kOperandsPerSum = 16;
  int64_t depth = contraction.depth.getNumPoints();
  int64_t operands =
      contraction.batch.getNumPoints() * depth *
      (contraction.rows.getNumPoints() + contraction.columns.getNumPoints());
  int64_t room = outputs <= kMostOutputs         ? kMostElements
                 : contraction.depth.size() == 1 ? operands / kOperandsPerSum
                                                 : 0;
  return int64_t(std::bit_floor(uint64_t(std::max<int64_t>(
      1, std::min({int64_t(64), room / outputs, depth / plan.leastDepth,
                   int64_t(plan.cycles / (2 * kLeastTaskCycles))})))));
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

void autodiff::runtime::clear(char *data, int64_t bytes) {
  constexpr int64_t kTaskBytes = 128 << 10;
  launch(divideCeil(bytes, kTaskBytes), 0, [=](int64_t task, void *) {
    int64_t start = task * kTaskBytes;
    std::memset(data + start, 0, std::min(kTaskBytes, bytes - start));
  });
}

/// Sorts the loops into batch, rows, columns and depth, and reverses those that
/// step backward through C.
static Contraction classify(const char *a, const char *b, char *c,
                            Loops loops) {
  Contraction contraction;
  for (Loop &loop : loops) {
    if (loop.c > 0 || (loop.c == 0 && (loop.a > 0 || loop.b > 0)))
      continue;
    a += (loop.extent - 1) * loop.a;
    b += (loop.extent - 1) * loop.b;
    c += (loop.extent - 1) * loop.c;
    loop = {loop.extent, -loop.a, -loop.b, -loop.c};
  }
  contraction.a = a;
  contraction.b = b;
  contraction.c = c;
  contraction.overlaps = contraction.overwrite = false;

  loops.merge();
  loops.sortBy(&Loop::c);
  int64_t reach = 0;
  for (const Loop &loop : loops) {
    (!loop.c   ? contraction.depth
     : !loop.b ? contraction.rows
     : !loop.a ? contraction.columns
               : contraction.batch)
        .append(loop);
    contraction.overlaps |= loop.c && loop.c <= reach;
    reach += loop.c * (loop.extent - 1);
  }
  return contraction;
}

static int64_t countOutputs(const Contraction &contraction) {
  return contraction.batch.getNumPoints() * contraction.rows.getNumPoints() *
         contraction.columns.getNumPoints();
}

/// Gives C the strides of a dense array, with its loops in the same order as
/// before. Returns the loops of a contraction that adds such an array, as its
/// operand B, to the original C.
static Loops redirectToDenseArray(Contraction &contraction, int64_t unit) {
  Loop *outputs[Loops::kCapacity], **end = outputs;
  for (Loops *group :
       {&contraction.columns, &contraction.rows, &contraction.batch})
    for (Loop &loop : *group)
      *end++ = &loop;
  Loops addition;
  for (int64_t stride = unit; end != outputs;) {
    Loop **next = std::ranges::min_element(outputs, end, {}, &Loop::c);
    Loop &loop = **next;
    end = std::copy(next + 1, end, next);
    if (loop.extent > 1)
      addition.append({loop.extent, 0, stride, loop.c});
    loop.c = stride;
    stride *= loop.extent;
  }
  return addition;
}

/// Plans the cheaper method, and rearranges `contraction` for it.
static Plan choosePlan(Contraction &contraction, const Kernels &kernels) {
  Contraction packed = contraction;
  Plan plan = planStream(contraction, kernels);
  bool hasReuse = !packed.rows.empty() && !packed.columns.empty();
  if (plan.cycles <= (hasReuse ? 1 : 8) * kGemmSetUpCycles)
    return plan;
  Plan gemm = planGemm(packed, kernels, getProcessor().cacheBytes);
  if (gemm.cycles >= plan.cycles)
    return plan;
  contraction = packed;
  return gemm;
}

double autodiff::runtime::estimateCycles(const Kernels &kernels,
                                         const Loops &loops) {
  // The plan only computes addresses from this.
  alignas(kMaxVectorBytes) static char origin;
  Contraction contraction = classify(&origin, &origin, &origin, loops);
  return choosePlan(contraction, kernels).cycles;
}

static void run(Contraction &contraction, const Kernels &kernels,
                Epilogue *epilogue = nullptr) {
  if (runSmallProduct(contraction, kernels))
    return;
  Plan plan = choosePlan(contraction, kernels);
  if (plan.cycles < 2 * kLeastTaskCycles && !plan.scratchBytes)
    return plan.run(plan, contraction, nullptr);

  // If points overlap in C, every cut may change the order of their sum, so the
  // cuts must not depend on the actual number of threads.
  constexpr int kNominalThreads = 8;
  Frame &frame = Frame::current();
  int threads = contraction.overlaps ? kNominalThreads : frame.getNumThreads();
  int64_t unit = kernels.elementBytes, outputs = countOutputs(contraction);
  Pieces pieces(contraction);
  int64_t numSums =
      pieces.cut(&Contraction::depth,
                 countPartialSums(contraction, plan, outputs), kernels.lanes);
  if (numSums == 1) {
    if (epilogue)
      epilogue->attach(contraction, plan);
    cutForThreads(pieces, contraction, plan, threads);
    bool hasBands =
        contraction.overlaps &&
        pieces.cutIntoBands(countBandTasks(plan) / pieces.size(), plan);
    int64_t numTurns = hasBands ? 2 : 1;
    for (int64_t turn = 0; turn < numTurns; ++turn)
      launch(pieces.size() / numTurns, plan.scratchBytes,
             [&](int64_t task, void *scratch) {
               plan.run(plan, pieces.get(task * numTurns + turn),
                        static_cast<char *>(scratch));
             });
    return;
  }

  int64_t sumBytes = divideCeil(outputs * unit, kCacheLine) * kCacheLine;
  auto *sums = static_cast<char *>(frame.allocate(numSums * sumBytes, nullptr));
  if (!sums)
    return;
  Loops addition = redirectToDenseArray(contraction, unit);
  addition.append({numSums, 0, sumBytes, 0});
  char *c = contraction.c;
  int64_t freshCount = contraction.overwrite ? outputs : -1;

  contraction.c = sums;
  contraction.overwrite = true;
  contraction.overlaps = false;
  cutForThreads(pieces, contraction, plan, threads);
  launch(pieces.size(), plan.scratchBytes, [&](int64_t task, void *scratch) {
    Contraction piece = pieces.get(task);
    piece.c += task / (pieces.size() / numSums) * sumBytes;
    plan.run(plan, piece, static_cast<char *>(scratch));
  });
  addArray(kernels, sums, c, addition, freshCount);
  frame.free(sums);
}

void autodiff::runtime::contractInPlace(const Kernels &kernels, const char *a,
                                        const char *b, char *c,
                                        const Loops &loops, int64_t freshCount,
                                        Epilogue *epilogue) {
  Contraction contraction = classify(a, b, c, loops);
  contraction.overwrite =
      !contraction.overlaps && countOutputs(contraction) == freshCount;
  if (!contraction.overwrite && freshCount > 0)
    clear(c, freshCount * kernels.elementBytes);
  run(contraction, kernels, epilogue);
}

void autodiff::runtime::addArray(const Kernels &kernels, const char *b, char *c,
                                 const Loops &loops, int64_t freshCount) {
  static constexpr float kOneF32 = 1;
  static constexpr double kOneF64 = 1;
  const InstructionSet &plain = getProcessor().instructionSet;
  bool isF32 = kernels.elementBytes == sizeof(float);
  contractInPlace(isF32 ? plain.f32 : plain.f64,
                  isF32 ? reinterpret_cast<const char *>(&kOneF32)
                        : reinterpret_cast<const char *>(&kOneF64),
                  b, c, loops, freshCount);
}

void autodiff::runtime::contractFloats(const char *a, const char *b, char *c,
                                       const Loops &loops, bool overwrite) {
  Contraction contraction = classify(a, b, c, loops);
  contraction.overwrite = overwrite;
  run(contraction, getProcessor().instructionSet.f32);
}

template <typename T>
static void runTiny(const char *a, const char *b, char *c, const Loops &loops) {
  loops.forEachPoint([=](int64_t offsetA, int64_t offsetB, int64_t offsetC) {
    *reinterpret_cast<T *>(c + offsetC) +=
        *reinterpret_cast<const T *>(a + offsetA) *
        *reinterpret_cast<const T *>(b + offsetB);
  });
}

void autodiff::runtime::contract(const Kernels &kernels, const char *a,
                                 const char *b, char *c, const Loops &loops,
                                 int64_t freshCount, Epilogue *epilogue) {
  const InstructionSet &instructionSet = getProcessor().instructionSet;
  bool isF32 = &kernels == &instructionSet.f32;
  int64_t points = loops.getNumPoints();
  if (points <= kTinyPoints && &kernels != instructionSet.pairs) {
    clear(c, std::max<int64_t>(freshCount, 0) * kernels.elementBytes);
    return (isF32 ? runTiny<float> : runTiny<double>)(a, b, c, loops);
  }
  if (freshCount > 0 && points >= kLeastDetourPoints &&
      ((isF32 && convolveByWinograd(a, b, c, loops, freshCount)) ||
       contractByRelayout(kernels, a, b, c, loops, freshCount)))
    return;
  contractInPlace(kernels, a, b, c, loops, freshCount, epilogue);
}

static void contractElements(AutodiffElementType type, const void *a,
                             const void *b, void *c,
                             std::span<const AutodiffContractionLoop> given,
                             int64_t freshCount, Epilogue *epilogue) {
  const InstructionSet &instructionSet = getProcessor().instructionSet;
  const Kernels &kernels =
      type == AutodiffF64 ? instructionSet.f64 : instructionSet.f32;
  int64_t unit = kernels.elementBytes;
  int64_t factorUnit = type == AutodiffBF16 ? unit / 2 : unit;
  const auto *bytesA = static_cast<const char *>(a);
  const auto *bytesB = static_cast<const char *>(b);
  auto *bytesC = static_cast<char *>(c);

  if (std::ranges::any_of(given, [](auto &loop) { return loop.extent <= 0; }))
    return clear(bytesC, std::max<int64_t>(freshCount, 0) * unit);
  Loops nest;
  int64_t points = 1;
  for (const AutodiffContractionLoop &loop : given) {
    if (__builtin_mul_overflow(points, loop.extent, &points))
      return autodiffRtFail(nullptr, "a contraction has too many points",
                            nullptr, 0);
    if (loop.extent > 1)
      nest.append({loop.extent, loop.strideA * factorUnit,
                   loop.strideB * factorUnit, loop.strideC * unit});
  }
  if (type == AutodiffBF16)
    contractBFloats(instructionSet, bytesA, bytesB, bytesC, nest, freshCount,
                    epilogue);
  else
    contract(kernels, bytesA, bytesB, bytesC, nest, freshCount, epilogue);
}

void autodiffRtContract(AutodiffElementType type, const void *a, const void *b,
                        void *c, const AutodiffContractionLoop *loops,
                        int64_t numLoops, int64_t freshCount) {
  contractElements(type, a, b, c, std::span(loops, numLoops), freshCount,
                   nullptr);
}

void autodiffRtContractAndFinish(AutodiffElementType type, const void *a,
                                 const void *b, void *c,
                                 const AutodiffContractionLoop *loops,
                                 int64_t numLoops, int64_t freshCount,
                                 Epilogue::Function finish,
                                 const AutodiffEpilogue *closure) {
  Epilogue epilogue(finish, *closure, static_cast<char *>(c));
  contractElements(type, a, b, c, std::span(loops, numLoops), freshCount,
                   &epilogue);
  epilogue.runUnlessAttached();
}

void autodiff::runtime::subtractContraction(
    AutodiffElementType type, const void *a, const void *b, void *c,
    std::span<const AutodiffContractionLoop> loops) {
  const InstructionSet &instructionSet = getProcessor().instructionSet;
  const Kernels &kernels =
      type == AutodiffF64 ? instructionSet.f64 : instructionSet.f32;
  int64_t unit = kernels.elementBytes;
  Loops nest;
  for (const AutodiffContractionLoop &loop : loops)
    if (loop.extent != 1)
      nest.append({loop.extent, loop.strideA * unit, loop.strideB * unit,
                   loop.strideC * unit});
  Contraction contraction =
      classify(static_cast<const char *>(a), static_cast<const char *>(b),
               static_cast<char *>(c), nest);
  contraction.negates = true;
  if (nest.getNumPoints())
    run(contraction, kernels);
}
