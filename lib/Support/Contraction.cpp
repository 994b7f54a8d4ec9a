//===- Contraction.cpp - Building contractions ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Support/Contraction.h"

#include "autodiff/Support/Structured.h"

using namespace mlir;
using namespace mlir::autodiff;

static Operation *buildNamed(ScalarBuilder &b, ValueRange inputs, Value init,
                             SmallVector<AffineMap> maps) {
  // The named ops put the output's loops first, and need each loop to be shared
  // by two operands.
  SmallVector<AffineExpr> order(maps.back().getResults());
  for (unsigned loop : llvm::seq(maps.back().getNumDims())) {
    auto follows = [&](AffineMap map) { return map.isFunctionOfDim(loop); };
    if (llvm::count_if(maps, follows) < 2)
      return nullptr;
    if (!follows(maps.back()))
      order.push_back(b.getAffineDimExpr(loop));
  }
  if (order.size() == maps.back().getNumResults() ||
      !llvm::all_of(maps,
                    [](AffineMap map) { return map.isProjectedPermutation(); }))
    return nullptr;
  AffineMap renumber = inversePermutation(
      AffineMap::get(order.size(), 0, order, b.getContext()));
  for (AffineMap &map : maps)
    map = map.compose(renumber);
  if (maps == linalg::MatmulOp::getDefaultIndexingMaps(b.getContext()))
    return linalg::MatmulOp::create(b, inputs, init);
  if (maps == linalg::BatchMatmulOp::getDefaultIndexingMaps(b.getContext()))
    return linalg::BatchMatmulOp::create(b, inputs, init);
  return linalg::ContractOp::create(b, init.getType(), inputs, init,
                                    b.getAffineMapArrayAttr(maps));
}

bool autodiff::boundsAllLoops(ArrayRef<AffineMap> maps) {
  return bool(inversePermutation(concatAffineMaps(maps, maps[0].getContext())));
}

Value autodiff::buildContraction(ScalarBuilder &b, ValueRange operands,
                                 ArrayRef<AffineMap> maps) {
  ValueRange inputs = operands.take_front(2);
  Value init = operands.back();
  if (Operation *named = buildNamed(b, inputs, init, llvm::to_vector(maps)))
    return named->getResult(0);

  llvm::SmallBitVector parallel = getDeterminedLoops(maps.back());
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop : llvm::seq(parallel.size()))
    iterators.push_back(parallel[loop] ? utils::IteratorType::parallel
                                       : utils::IteratorType::reduction);
  auto buildBody = [&](OpBuilder &, Location, ValueRange elements) {
    auto widen = [&](Value factor) {
      Type type = elements[2].getType();
      return Scalar(b, factor.getType() == type
                           ? factor
                           : arith::ExtFOp::create(b, type, factor));
    };
    Scalar left = widen(elements[0]);
    Scalar product = left * widen(elements[1]);
    linalg::YieldOp::create(b, Value(Scalar(b, elements[2]) + product));
  };
  return linalg::GenericOp::create(b, init.getType(), inputs, init, maps,
                                   iterators, buildBody)
      .getResult(0);
}
