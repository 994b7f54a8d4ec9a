//===- Gmres.cpp - Solving without a matrix -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This is the adaptive simpler GMRES of Jiranek and Rozloznik, "Adaptive
// version of Simpler GMRES" (2010). It updates the solution at each step, so it
// needs no least-squares problem.
//
//===----------------------------------------------------------------------===//

#include "Gmres.h"

#include "autodiff/Support/Builders.h"
#include "autodiff/Utils/Regions.h"
#include "autodiff/Utils/Tensors.h"

#include <cmath>

using namespace mlir;
using namespace mlir::autodiff;

/// The steps of a cycle. Each keeps two vectors.
static constexpr int64_t kRestart = 50;
/// A step counts as progress if it shrinks the residual by this factor.
static constexpr double kProgress = 0.9;

static Val norm(Val x) { return x.create<LpNormOp>(x, 2.0); }
static Val dot(Val a, Val b) { return a.create<MatmulOp>(a, b); }
static Val toBit(Val x) {
  return x.wrap(castTo(x.getBuilder(), x, x.getBuilder().getI1Type()));
}

/// Improves `x`, whose residual is `r`, by at most `numSteps` steps. Returns it
/// and the number of steps taken.
static std::pair<Val, Index> buildCycle(function_ref<Val(Val)> multiply, Val x,
                                        Val r, Val limit, Index numSteps) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  enum : uint8_t { Step, Solution, Residual, Size, Next, Directions, Images };
  Val size = norm(r),
      basis = zeros(x, {b.getIndexAttr(kRestart), extentOf(x, 0)});
  SmallVector<Value> inits = {
      Index(b, 0).getValue(), x, r, size, r / size, basis, basis};
  SmallVector<Value> finals = buildWhile(
      b, inits,
      [&](ValueRange state) -> Value {
        return x.wrap(Index(b, state[Step]).lt(numSteps)) &
               toBit(x.wrap(state[Size]) > limit);
      },
      [&](ValueRange state) {
        auto get = [&](unsigned part) { return x.wrap(state[part]); };
        Index step(b, state[Step]);
        // The images of the directions are kept orthonormal, by Gram-Schmidt
        // twice.
        Val direction = get(Next), image = multiply(direction);
        Val directions = narrow(get(Directions), 0, {b, 0}, step),
            images = narrow(get(Images), 0, {b, 0}, step);
        Val first = dot(images, image);
        image = image - dot(first, images);
        Val second = dot(images, image);
        image = image - dot(second, images);
        Val length = norm(image);
        image = divNoNan(image, length);
        direction =
            divNoNan(direction - dot(first + second, directions), length);

        Val advance = dot(image, get(Residual)),
            residual = get(Residual) - advance * image,
            smaller = norm(residual);
        // Without progress the residual would give the same direction again.
        Val next = select(smaller <= kProgress * get(Size),
                          divNoNan(residual, smaller), image);
        return castAll(
            b,
            ValueRange{
                (step + 1).getValue(), get(Solution) + advance * direction,
                residual, smaller, next,
                overwrite(get(Directions), 0, step, expandDims(direction, 0)),
                overwrite(get(Images), 0, step, expandDims(image, 0))},
            state.getTypes());
      });
  return {x.wrap(finals[Solution]), Index(b, finals[Step])};
}

IterativeSolution autodiff::buildGmres(function_ref<Val(Val)> multiply, Val b,
                                       double tolerance, int64_t maxProducts) {
  ImplicitLocOpBuilder &builder = b.getBuilder();
  enum : uint8_t { Products, Solution, Residual, Size, Earlier };
  Val size = norm(b), limit = tolerance * size;
  SmallVector<Value> inits = {Index(builder, 0).getValue(), zerosLike(b), b,
                              size, size.constant(HUGE_VAL)};
  SmallVector<Value> finals = buildWhile(
      builder, inits,
      [&](ValueRange state) -> Value {
        Val left = b.wrap(state[Size]);
        return b.wrap(Index(builder, state[Products]).lt(maxProducts)) &
               toBit((left > limit) & (left < b.wrap(state[Earlier])));
      },
      [&](ValueRange state) {
        Index done(builder, state[Products]);
        auto [x, steps] = buildCycle(
            multiply, b.wrap(state[Solution]), b.wrap(state[Residual]), limit,
            (Index(builder, maxProducts) - done).min(kRestart));
        Val residual = b - multiply(x);
        return castAll(builder,
                       ValueRange{(done + steps).getValue(), x, residual,
                                  norm(residual), state[Size]},
                       state.getTypes());
      });
  return {select(isFinite(size), b.wrap(finals[Solution]), NAN),
          toBit(b.wrap(finals[Size]) <= limit)};
}
