//===- Epilogue.cpp - Work on the tiles of a product ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Epilogue.h"

#include "../Call.h"

using namespace autodiff::runtime;

void Epilogue::attach(Contraction &contraction, const Plan &plan) {
  int64_t unit = plan.kernels->elementBytes;
  auto isDense = [](const Loops &loops, int64_t count, int64_t stride) {
    return loops.getNumPoints() == count &&
           loops.getRunLength(&Loop::c, stride) == count;
  };
  // A piece of several loops may start at any row.
  bool keepsSteps = closure.rowStep == 1 || contraction.rows.size() == 1;
  if (!plan.isGemm || contraction.c != origin || !contraction.batch.empty() ||
      !keepsSteps || !isDense(contraction.columns, closure.columns, unit) ||
      !isDense(contraction.rows, closure.rows, closure.columns * unit))
    return;
  elementBytes = unit;
  contraction.epilogue = this;
}

void Epilogue::runOnTile(const char *corner, int64_t rows,
                         int64_t columns) const {
  int64_t position = (corner - origin) / elementBytes;
  int64_t row = position / closure.columns, column = position % closure.columns;
  function(&closure, row, row + rows, column, column + columns);
}

void Epilogue::runUnlessAttached() const {
  if (elementBytes || closure.rows <= 0)
    return;
  // The columns are cut only if the rows are too few, and into whole vectors.
  constexpr int64_t kColumnStep = 64;
  auto chooseSize = [](int64_t extent, int64_t step, int64_t parts) {
    return divideCeil(divideCeil(extent, parts), step) * step;
  };
  int64_t height = chooseSize(closure.rows, closure.rowStep, closure.numTasks);
  int64_t down = divideCeil(closure.rows, height);
  int64_t width =
      chooseSize(closure.columns, kColumnStep, closure.numTasks / down);
  int64_t across = divideCeil(closure.columns, width);
  launch(down * across, 0, [&](int64_t task, void *) {
    int64_t row = task / across * height, column = task % across * width;
    function(&closure, row, std::min(row + height, closure.rows), column,
             std::min(column + width, closure.columns));
  });
}
