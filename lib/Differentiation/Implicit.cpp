//===- Implicit.cpp - Derivatives of roots --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Where `F(x, p) = 0`, the implicit function theorem gives `J dx = -dF/dp dp`
// with `J = dF/dx`. The solution of that system is itself a root, of a linear
// residual, and is wrapped in an `implicit` op in turn. No solver is ever
// differentiated.
//
//===----------------------------------------------------------------------===//

#include "Implicit.h"

#include "Gmres.h"
#include "Jacobians.h"
#include "autodiff/Differentiation/Rule.h"
#include "autodiff/Utils/Tensors.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

#include <cmath>

using namespace mlir;
using namespace mlir::autodiff;

/// The most unknowns for which the Jacobian is formed and factored.
static constexpr int64_t kMostDirectUnknowns = 256;
static constexpr int64_t kDefaultIterations = 10000;

namespace {
/// The system `J s = b` or `J^T s = b`, where `J` is the Jacobian in `x` of the
/// residual of an `implicit` op. A *point* is the root and then the parameters.
class LinearSystem {
public:
  LinearSystem(Program &program, ImplicitOp op, func::FuncOp residual,
               bool isTransposed)
      : program(program), op(op), residual(residual),
        isTransposed(isTransposed),
        product(
            buildProduct(program, residual, 0, /*isForward=*/!isTransposed)) {}

  /// Builds the solution, which can be differentiated in `point` and `rhs`.
  Value solve(ImplicitLocOpBuilder &b, ValueRange point, Value rhs);

private:
  SmallVector<Value> solveDirectly(ValueRange point, Val rhs);
  SmallVector<Value> solveIteratively(ValueRange point, Val rhs);
  Value buildSolution(ValueRange point, Val rhs);
  func::FuncOp buildEquation(ArrayRef<Type> given);
  FlatSymbolRefAttr buildEquationSolver(func::FuncOp equation);

  Program &program;
  ImplicitOp op;
  func::FuncOp residual;
  bool isTransposed;
  func::FuncOp product;
};
} // namespace

/// These two take a vector, and return the solution and whether it is one.
SmallVector<Value> LinearSystem::solveDirectly(ValueRange point, Val rhs) {
  ImplicitLocOpBuilder &b = rhs.getBuilder();
  auto jacobian =
      JacobianOp::create(b, residual, point, ArrayRef<int64_t>(int64_t(0)));
  jacobian.setMode(isTransposed ? "reverse" : "forward");
  Index count = extentOf(rhs, 0);
  Val matrix =
      reshape(asTensor(rhs.wrap(jacobian->getResult(1))), {count, count});
  Val solution =
      squeeze(rhs.create<SolveOp>(matrix, expandDims(rhs, 1), isTransposed), 1);
  return {solution, all(isFinite(solution))};
}

SmallVector<Value> LinearSystem::solveIteratively(ValueRange point, Val rhs) {
  ImplicitLocOpBuilder &b = rhs.getBuilder();
  Sizes extents = extentsOf(rhs.wrap(point.front()));
  int digits = static_cast<int>(
      cast<FloatType>(rhs.getElementType()).getFPMantissaWidth());
  FloatAttr tolerance = op.getToleranceAttr();
  auto [solution, hasConverged] = buildGmres(
      [&](Val v) {
        Val image = v.wrap(buildCall(
            b, product, join({point, reshape(v, extents).getValue()}))[0]);
        return reshape(flatten(image), extentsOf(rhs));
      },
      rhs,
      tolerance ? tolerance.getValueAsDouble() : std::exp2(-2.0 * digits / 3),
      op.getMaxIterations().value_or(kDefaultIterations));
  return {solution, hasConverged};
}

Value LinearSystem::buildSolution(ValueRange point, Val rhs) {
  ImplicitLocOpBuilder &b = rhs.getBuilder();
  Val flat = flatten(rhs);
  Index count = extentOf(flat, 0);
  auto solveSmall = [&] { return solveDirectly(point, flat); };
  auto solveLarge = [&] { return solveIteratively(point, flat); };
  SmallVector<Value> outcome;
  if (FlatSymbolRefAttr solver = op.getSolverAttr()) {
    Value flag = arith::ConstantIntOp::create(b, isTransposed, 1);
    Val given(b, buildCall(b, program.lookup(solver),
                           join({point, rhs.getValue(), flag}))[0]);
    given = expectShape(asTensor(given), extentsOf(rhs), "the solver's result");
    outcome = {given, all(isFinite(given))};
  } else if (std::optional<int64_t> known = count.getConstant()) {
    outcome = *known <= kMostDirectUnknowns ? solveSmall() : solveLarge();
  } else {
    outcome = buildIf(b, count.le(kMostDirectUnknowns),
                      {flat.getType(), b.getI1Type()}, solveSmall, solveLarge);
  }
  // A right-hand side that is not finite gives such a solution, as in any rule.
  cf::AssertOp::create(b, rhs.wrap(outcome[1]) | ~all(isFinite(flat)),
                       "'autodiff.implicit' op cannot solve the linear system "
                       "of its derivative: the "
                       "Jacobian is singular, or the iteration has not "
                       "converged; see 'tolerance', "
                       "'max_iterations' and 'solver'");
  return reshape(rhs.wrap(outcome[0]), extentsOf(rhs));
}

/// Adds the residual of the system. It takes `s`, and then the point and the
/// right-hand side, whose types are `given`.
func::FuncOp LinearSystem::buildEquation(ArrayRef<Type> given) {
  SmallVector<Type> inputs = {given.back()};
  llvm::append_range(inputs, given);
  return program.build(
      residual, "_linearized", inputs,
      [&](ImplicitLocOpBuilder &b, ValueRange operands) {
        ValueRange point = operands.drop_front().drop_back();
        Val image(b, buildCall(b, product, join({point, operands.front()}))[0]);
        return castAll(b, (image - image.wrap(operands.back())).getValue(),
                       given.back());
      });
}

/// The Jacobian of the system's residual is the system's matrix, so the user's
/// solver serves that too.
FlatSymbolRefAttr LinearSystem::buildEquationSolver(func::FuncOp equation) {
  if (!op.getSolverAttr())
    return nullptr;
  SmallVector<Type> inputs(equation.getArgumentTypes());
  inputs.append({equation.getResultTypes().front(),
                 IntegerType::get(op.getContext(), 1)});
  return SymbolRefAttr::get(program.build(
      equation, "_solver", inputs,
      [&](ImplicitLocOpBuilder &b, ValueRange operands) {
        Val flag(b, operands.back());
        return buildCall(b, program.lookup(op.getSolverAttr()),
                         join({operands.drop_front().drop_back(3),
                               operands.drop_back().back(),
                               (isTransposed ? ~flag : flag).getValue()}));
      }));
}

Value LinearSystem::solve(ImplicitLocOpBuilder &b, ValueRange point,
                          Value rhs) {
  SmallVector<Type> given(residual.getArgumentTypes());
  given.push_back(given.front());
  func::FuncOp solver =
      program.build(residual, "_solve", given,
                    [&](ImplicitLocOpBuilder &inside, ValueRange operands) {
                      inside.setLoc(op.getLoc());
                      return castAll(inside,
                                     buildSolution(operands.drop_back(),
                                                   {inside, operands.back()}),
                                     given.back());
                    });
  // No derivative enters it, so inlining would only make work for later
  // requests.
  solver.setNoInline(true);
  SmallVector<Value> operands = castAll(b, join({point, rhs}), given);
  func::FuncOp equation = buildEquation(given);
  return ImplicitOp::create(
             b, given.back(), join({buildCall(b, solver, operands), operands}),
             SymbolRefAttr::get(equation), buildEquationSolver(equation),
             op.getToleranceAttr(), op.getMaxIterationsAttr())
      .getResult(0);
}

/// Adds a function that takes the point of `op` and then `seeds`, and calls it.
/// `buildBody` gets the residual, the point and the seeds.
static FailureOr<SmallVector<Value>> callDerivative(
    const Request &request, ImplicitLocOpBuilder &builder, ImplicitOp op,
    ValueRange seeds,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, func::FuncOp,
                                    ValueRange, ValueRange)>
        buildBody) {
  func::FuncOp residual = request.program.lookup(op.getCalleeAttr());
  if (!residual)
    return request.emitError(op)
           << "needs " << op.getCalleeAttr() << " to be a 'func.func'";
  Program::Visit visit(request.program, residual);
  if (visit.isRepeated())
    return request.emitError(op)
           << "is differentiated within the derivative of its own callee";
  SmallVector<Type> inputs(residual.getArgumentTypes());
  llvm::append_range(inputs, seeds.getTypes());
  func::FuncOp function = request.program.build(
      residual, "_implicit", inputs,
      [&](ImplicitLocOpBuilder &b, ValueRange operands) {
        b.setLoc(op.getLoc());
        return buildBody(b, residual, operands.drop_back(seeds.size()),
                         operands.take_back(seeds.size()));
      });
  if (failed(request.program.expandReached(function, op.getLoc())))
    return failure();
  // The root is the op's result, so that a further derivative follows it.
  return buildCall(builder, function,
                   join({op.getResults(), op.getInputs().drop_front(), seeds}));
}

FailureOr<SmallVector<Value, 1>>
autodiff::pushImplicit(const Request &request, ImplicitLocOpBuilder &builder,
                       ImplicitOp op, function_ref<Value(Value)> getTangent) {
  SmallVector<int64_t> wrt;
  SmallVector<Value> tangents;
  for (int64_t position : llvm::seq<int64_t>(1, op.getNumOperands())) {
    if (Value tangent = getTangent(op.getOperand(position))) {
      wrt.push_back(position);
      tangents.push_back(tangent);
    }
  }
  FailureOr<SmallVector<Value>> found = callDerivative(
      request, builder, op, tangents,
      [&](ImplicitLocOpBuilder &b, func::FuncOp residual, ValueRange point,
          ValueRange seeds) {
        Val change(b, JvpOp::create(b, residual, join({point, seeds}), wrt,
                                    request.strongZero)
                          .getResult(1));
        return SmallVector<Value>{
            LinearSystem(request.program, op, residual, /*isTransposed=*/false)
                .solve(b, point, -change)};
      });
  if (failed(found))
    return failure();
  return SmallVector<Value, 1>(ArrayRef(*found));
}

static LogicalResult reverseImplicit(ImplicitOp op, Pullback &pullback) {
  const Request &request = pullback.getSweep().request;
  auto wrt = llvm::filter_to_vector(
      llvm::seq<int64_t>(1, op.getNumOperands()), [&](int64_t position) {
        return pullback.isActive(op.getOperand(position));
      });
  FailureOr<SmallVector<Value>> gradients = callDerivative(
      request, pullback.getBuilder(), op, pullback.getCotangent().getValue(),
      [&](ImplicitLocOpBuilder &b, func::FuncOp residual, ValueRange point,
          ValueRange seeds) -> SmallVector<Value> {
        Value multiplier =
            LinearSystem(request.program, op, residual, /*isTransposed=*/true)
                .solve(b, point, -Val(b, seeds.front()));
        return VjpOp::create(b, residual, join({point, multiplier}), wrt,
                             request.strongZero)
            .getResults()
            .drop_front();
      });
  if (failed(gradients))
    return failure();
  for (auto [position, gradient] : llvm::zip_equal(wrt, *gradients))
    pullback.accumulate(op.getOperand(position), gradient);
  return success();
}

void autodiff::attachImplicitRule(MLIRContext &context) {
  attachRule<ImplicitOp>(
      context,
      [](ImplicitOp op, Pullback &pullback) {
        return reverseImplicit(op, pullback);
      },
      [](ImplicitOp op, DependFn depend) {
        for (Value parameter : op.getInputs().drop_front())
          depend(parameter, op.getResult(0));
      });
  attachExtents<ImplicitOp>(
      context, [](ImplicitOp op, ExtentAnalysis &extents) {
        extents.set(op.getResult(0), extents.get(op.getOperand(0)));
      });
}
