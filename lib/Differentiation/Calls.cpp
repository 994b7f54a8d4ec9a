//===- Calls.cpp - The rule of func.call ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Most calls are inlined before the sweep. A call remains if its callee has a
// custom rule, is marked for rematerialization, is recursive, or is marked
// no_inline. A callee without a custom rule is split into a forward and a
// backward function. A recursive one may get a joint function instead.
//
//===----------------------------------------------------------------------===//

#include "ControlFlow.h"
#include "CustomRules.h"
#include "Implicit.h"
#include "Program.h"
#include "Recursion.h"
#include "autodiff/Analysis/PartialReads.h"
#include "autodiff/Differentiation/Passes.h"
#include "autodiff/Differentiation/Rule.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

static LogicalResult reportOpaque(func::CallOp call, func::FuncOp callee,
                                  Sweep &sweep) {
  if (callee.isExternal()) {
    InFlightDiagnostic error = sweep.request.emitError(call);
    error << "cannot be differentiated: @" << callee.getName()
          << " has no body; give it a rule with '" << kBpropAttrName << "'";
    explainPath(error, sweep.activity, call);
    return error;
  }
  InFlightDiagnostic error = sweep.request.emitError(&callee.front().back());
  error << "is unstructured control flow, through which @" << callee.getName()
        << " cannot be differentiated; use 'scf' ops";
  explainPath(error, sweep.activity, call);
  return error;
}

static ValueRange callSplit(Sweep &sweep, func::CallOp call,
                            SplitFunction split, ValueRange cotangents) {
  SmallVector<Value> inputs;
  for (unsigned position : split.passedArguments)
    inputs.push_back(call.getOperand(position));
  if (split.forward.getName() != call.getCallee()) {
    ImplicitLocOpBuilder before(call.getLoc(), call);
    ValueRange results =
        func::CallOp::create(before, split.forward, call.getOperands())
            .getResults();
    sweep.replaceForward(call, results.take_front(call.getNumResults()));
    llvm::append_range(inputs, results.drop_front(call.getNumResults()));
  }
  return func::CallOp::create(sweep.builder, split.backward,
                              join({inputs, cotangents}))
      .getResults();
}

/// If `operand` is a reshape, moves the running cotangent of its source to it.
/// The callee can then add to that in place, and the reshape's rule hands it
/// back.
static void borrowCotangent(Operation *call, Value operand,
                            Pullback &pullback) {
  Cotangents &cotangents = pullback.getSweep().cotangents;
  Operation *view = operand.getDefiningOp();
  if (!isa_and_present<ReshapeOp, tensor::CollapseShapeOp,
                       tensor::ExpandShapeOp, tensor::ReshapeOp>(view) ||
      !pullback.getSweep().isPerTrip(operand) || cotangents.has(operand) ||
      view->getBlock() != call->getBlock())
    return;
  Value source = view->getOperand(0);
  if (!cotangents.has(source) || cotangents.getCondition(source))
    return;
  pullback.accumulate(operand, ReshapeOp::create(pullback.getBuilder(),
                                                 cotangents.take(source),
                                                 pullback.buildShape(operand)));
}

static LogicalResult reverseCall(func::CallOp call, Pullback &pullback) {
  Sweep &sweep = pullback.getSweep();
  Program &program = sweep.request.program;
  func::FuncOp callee = program.lookup(call.getCalleeAttr());
  if (hasCustomRule(callee))
    return reverseCustomRule(call, pullback);

  SplitOptions options;
  SmallVector<Value> active;
  for (auto [i, operand] : llvm::enumerate(call.getOperands())) {
    if (pullback.isActive(operand)) {
      options.activeArguments.push_back(i);
      active.push_back(operand);
      borrowCotangent(call, operand, pullback);
    }
  }
  if (active.empty())
    return success();
  if (!callee.getBody().hasOneBlock())
    return reportOpaque(call, callee, sweep);
  // The backward function takes the running cotangents of tensor and sequence
  // operands, so that a callee that touches a few elements adds to them in
  // place.
  SmallVector<Value> cotangents = takeSeeds(
      call, active,
      [](Value operand) {
        return isa<SequenceType, TensorType>(operand.getType());
      },
      options, sweep.cotangents);
  if (program.isRecursive(callee))
    cotangents.pop_back_n(std::exchange(options.conditionalSeeds, {}).size());
  if (!options.conditionalSeeds.empty())
    options.conditionalArguments =
        llvm::to_vector(llvm::seq<unsigned>(active.size()));

  // In a loop, a large operand that changes in every iteration would have to go
  // on the tape whole. A rematerialized callee saves only the few elements that
  // it reads from such an operand.
  options.repeats =
      sweep.isPerTrip(call.getResult(0)) && !program.isRecursive(callee);
  for (auto [i, operand] : llvm::enumerate(call.getOperands()))
    if (options.repeats && isLarge(operand) && isTapedWhole(operand) &&
        sweep.isPerTrip(operand))
      options.tapedArguments.push_back(i);

  FailureOr<SplitFunction> split =
      program.getSplit(sweep.request, callee, options);
  if (failed(split))
    return failure();
  ValueRange sums = program.isRecursive(callee)
                        ? callRecursiveSplit(sweep, call, *split, cotangents)
                        : callSplit(sweep, call, *split, cotangents);
  ValueRange conditions = sums.drop_front(active.size());
  for (auto [i, operand] : llvm::enumerate(active))
    sweep.cotangents.addIf(conditions.empty() ? nullptr : conditions[i],
                           operand, sums[i]);
  return success();
}

void autodiff::registerControlFlowRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, func::FuncDialect *) {
    attachRule<func::CallOp>(*context,
                             [](func::CallOp call, Pullback &pullback) {
                               return reverseCall(call, pullback);
                             });
  });
  registry.addExtension(+[](MLIRContext *context, AutodiffDialect *) {
    attachCustomResultRule(*context);
    attachImplicitRule(*context);
  });
  registry.addExtension(+[](MLIRContext *context, scf::SCFDialect *) {
    attachBranchRules(*context);
    attachLoopRules(*context);
  });
}
