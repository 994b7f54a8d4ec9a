//===- Gemm.cpp - Contractions, tiled through shared memory ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The loops of a contraction fall into four groups: batch, rows, columns and
// depth. Each group runs as one loop, whose index is delinearized to address an
// operand. One kernel therefore handles transposes, batches and convolutions.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// A block computes a square tile of the result, and each thread a register
/// tile of side `threadSide`. The operands are staged in shared memory, in
/// slabs of depth `tileDepth`.
static constexpr int64_t tileSide = 64, threadSide = 4, tileDepth = 16;
static constexpr int64_t threadsPerSide = tileSide / threadSide;
/// Slab rows are padded by one element to avoid bank conflicts.
static constexpr int64_t slabStride = tileSide + 1;
/// With fewer than `minBlocks` blocks, the depth is also split over blocks, in
/// parts of at least `minDepth`.
static constexpr int64_t minBlocks = 256, minDepth = 256;

namespace {
enum Operand : uint8_t { A, B, C };

/// Loops that run as one linearized loop.
struct LoopGroup {
  /// The offset into `operand` at the linearized iteration `number`.
  Index getOffset(ImplicitLocOpBuilder &builder, Index number,
                  Operand operand) const {
    Index offset(builder, 0);
    for (auto [index, stride] :
         llvm::zip_equal(unravel(builder, number, extents), strides[operand]))
      offset = offset + Index(builder, index) * stride;
    return offset;
  }

  Extents extents, strides[3];
};
} // namespace

LogicalResult kernel::launchGemm(ContractOp op, bool isInjective,
                                 SymbolTable &module) {
  LoopGroup batch, rows, columns, depth;
  for (ValueRange loops = op.getLoops(); !loops.empty();
       loops = loops.drop_front(4)) {
    SmallVector<OpFoldResult> loop = getAsOpFoldResult(loops.take_front(4));
    bool inA = !isZeroInteger(loop[1]), inB = !isZeroInteger(loop[2]),
         inC = !isZeroInteger(loop[3]);
    LoopGroup &group = !inC ? depth : inA && inB ? batch : inB ? columns : rows;
    group.extents.push_back(loop[0]);
    for (Operand operand : {A, B, C})
      group.strides[operand].push_back(loop[1 + operand]);
  }

  Kernel kernel(op, threadsPerSide * threadsPerSide);
  ImplicitLocOpBuilder &host = kernel.host, &builder = kernel.builder;
  Index numRows = product(host, rows.extents),
        numColumns = product(host, columns.extents);
  Index wholeDepth = product(host, depth.extents);
  Extents grid = {product(host, batch.extents), numRows.ceilDiv(tileSide),
                  numColumns.ceilDiv(tileSide)};
  Index numSplits = (Index(host, minBlocks) / product(host, grid).max(1))
                        .min(wholeDepth / minDepth)
                        .max(1);
  Index splitDepth = wholeDepth.ceilDiv(numSplits * tileDepth) * tileDepth;
  grid.push_back(numSplits);

  Type type = op.getC().getType().getElementType();
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  SmallVector<Value> block = unravel(builder, kernel.getBlock(), grid), sums;
  for ([[maybe_unused]] int64_t element : llvm::seq(threadSide * threadSide))
    kernel.set(sums.emplace_back(kernel.allocatePrivate(type)), zero);
  Index thread = kernel.getThread(),
        firstDepth = Index(builder, block[3]) * splitDepth;
  Index lastDepth = (firstDepth + splitDepth).min(wholeDepth);
  auto flatten = [&](Value buffer) {
    return buildView(host, host.getLoc(), buffer, {host.getIndexAttr(1)});
  };

  struct Side {
    Operand operand;
    Value buffer, slab;
    const LoopGroup &group;
    Index first, count, own;
  };
  const Side sides[] = {{A, flatten(op.getA()),
                         kernel.allocateShared(tileDepth * slabStride, type),
                         rows, Index(builder, block[1]) * tileSide, numRows,
                         thread / threadsPerSide},
                        {B, flatten(op.getB()),
                         kernel.allocateShared(tileDepth * slabStride, type),
                         columns, Index(builder, block[2]) * tileSide,
                         numColumns, thread % threadsPerSide}};

  auto fillSlab = [&](const Side &side, Index start) {
    // Neighbouring threads read along the contiguous axis, so that their loads
    // coalesce.
    bool alongDepth = !depth.extents.empty() &&
                      isOneInteger(depth.strides[side.operand].back());
    for (int64_t round : llvm::seq(tileDepth * tileSide / kernel.numThreads)) {
      Index number = thread + round * kernel.numThreads;
      Index level = alongDepth ? number % tileDepth : number / tileSide;
      Index across = alongDepth ? number / tileDepth : number % tileSide;
      Value place = (level * slabStride + across).getValue();
      Value exists =
          arith::AndIOp::create(builder, (start + level).lt(lastDepth),
                                (side.first + across).lt(side.count));
      auto load = [&](OpBuilder &, Location) {
        Index offset =
            batch.getOffset(builder, {builder, block[0]}, side.operand) +
            side.group.getOffset(builder, side.first + across, side.operand) +
            depth.getOffset(builder, start + level, side.operand);
        scf::YieldOp::create(
            builder,
            memref::LoadOp::create(builder, side.buffer, offset.getValue())
                .getResult());
      };
      auto pad = [&](OpBuilder &, Location) {
        scf::YieldOp::create(builder, zero);
      };
      memref::StoreOp::create(
          builder, scf::IfOp::create(builder, exists, load, pad).getResult(0),
          side.slab, place);
    }
  };
  kernel.loop(firstDepth, lastDepth, tileDepth, [&](Index start) {
    for (const Side &side : sides)
      fillSlab(side, start);
    gpu::BarrierOp::create(builder);
    kernel.loop({builder, 0}, {builder, tileDepth}, 1, [&](Index level) {
      SmallVector<Value> factors[2];
      for (const Side &side : sides)
        for (int64_t i : llvm::seq(threadSide))
          factors[side.operand].push_back(memref::LoadOp::create(
              builder, side.slab,
              (level * slabStride + side.own + i * threadsPerSide).getValue()));
      for (auto [element, sum] : llvm::enumerate(sums))
        kernel.set(sum, math::FmaOp::create(
                            builder, factors[A][element / threadSide],
                            factors[B][element % threadSide], kernel.get(sum)));
    });
    gpu::BarrierOp::create(builder);
  });

  Value result = flatten(op.getC());
  for (auto [element, sum] : llvm::enumerate(sums)) {
    Index row =
        sides[A].first + sides[A].own + element / threadSide * threadsPerSide;
    Index column =
        sides[B].first + sides[B].own + element % threadSide * threadsPerSide;
    kernel.when(
        arith::AndIOp::create(builder, row.lt(numRows), column.lt(numColumns)),
        [&, sum = sum] {
          Value offset = (batch.getOffset(builder, {builder, block[0]}, C) +
                          rows.getOffset(builder, row, C) +
                          columns.getOffset(builder, column, C))
                             .getValue();
          if (isInjective && numSplits.is(1))
            StoreOp::create(builder, arith::AtomicRMWKind::addf,
                            kernel.get(sum), result, offset);
          else
            buildAtomic(builder, arith::AtomicRMWKind::addf, kernel.get(sum),
                        result, offset);
        });
  }
  if (failed(kernel.launch(
          Index(host, 0).where(wholeDepth.le(0), product(host, grid)), module)))
    return failure();
  op.erase();
  return success();
}
