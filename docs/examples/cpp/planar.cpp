//===- planar.cpp - A type and a loop of your own, with gradients ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Differentiation/Loops.h"
#include "autodiff/Differentiation/Passes.h"
#include "autodiff/Execution/Executable.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/TypeSwitch.h"

#include "PlanarDialect.h.inc"

#include "PlanarDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "PlanarTypes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "PlanarTypes.cpp.inc"
#define GET_OP_CLASSES
#include "PlanarOps.h.inc"
#define GET_OP_CLASSES
#include "PlanarOps.cpp.inc"

using namespace mlir;
using namespace mlir::autodiff;
using namespace planar;

// The loop describes itself through upstream's interface.

using Bounds = std::optional<SmallVector<OpFoldResult>>;

SmallVector<Region *> RepeatOp::getLoopRegions() { return {&getBody()}; }
std::optional<SmallVector<Value>> RepeatOp::getLoopInductionVars() {
  return {{getBody().getArgument(0)}};
}
Bounds RepeatOp::getLoopLowerBounds() {
  return {{Builder(*this).getIndexAttr(0)}};
}
Bounds RepeatOp::getLoopUpperBounds() { return {{getCount()}}; }
Bounds RepeatOp::getLoopSteps() { return {{Builder(*this).getIndexAttr(1)}}; }
MutableArrayRef<OpOperand> RepeatOp::getInitsMutable() {
  return getFirstMutable();
}
Block::BlockArgListType RepeatOp::getRegionIterArgs() {
  return getBody().getArguments().drop_front();
}
std::optional<MutableArrayRef<OpOperand>> RepeatOp::getYieldedValuesMutable() {
  return getBody().front().back().getOpOperands();
}

static Value make(ImplicitLocOpBuilder &b, Value x, Value y) {
  return MakeOp::create(b, PointType::get(b.getContext()), x, y);
}

static std::pair<Val, Val> split(ImplicitLocOpBuilder &b, Value point) {
  auto op = SplitOp::create(b, b.getF64Type(), b.getF64Type(), point);
  return {{b, op.getX()}, {b, op.getY()}};
}

static Value pack(ImplicitLocOpBuilder &b, Value x, Value y) {
  return tensor::FromElementsOp::create(b, ValueRange{x, y});
}

static std::pair<Value, Value> unpack(ImplicitLocOpBuilder &b, Value tensor) {
  auto read = [&](int64_t i) -> Value {
    return tensor::ExtractOp::create(
        b, tensor, Value(arith::ConstantIndexOp::create(b, i)));
  };
  return {read(0), read(1)};
}

namespace {
/// Points have a zero and a sum. They can also be packed, so a loop can tape
/// them.
struct PointModel
    : DifferentiableTypeInterface::ExternalModel<PointModel, PointType> {
  Value buildZero(Type, ImplicitLocOpBuilder &b, Value) const {
    Value zero = arith::ConstantOp::create(b, b.getF64FloatAttr(0));
    return make(b, zero, zero);
  }
  Value buildAdd(Type, ImplicitLocOpBuilder &b, Value p, Value q) const {
    auto [px, py] = split(b, p);
    auto [qx, qy] = split(b, q);
    return make(b, px + qx, py + qy);
  }
  RankedTensorType getPackedType(Type type) const {
    return RankedTensorType::get({2}, Float64Type::get(type.getContext()));
  }
  Value buildPack(Type, ImplicitLocOpBuilder &b, Value point) const {
    auto [x, y] = split(b, point);
    return pack(b, x, y);
  }
  Value buildUnpack(Type, ImplicitLocOpBuilder &b, Value tensor) const {
    auto [x, y] = unpack(b, tensor);
    return make(b, x, y);
  }
};
} // namespace

void PlanarDialect::initialize() {
  addTypes<PointType>();
  addOperations<MakeOp, RepeatOp, SplitOp, YieldOp>();
  MLIRContext &context = *getContext();
  PointType::attachInterface<PointModel>(context);
  attachRule<MakeOp>(context, [](MakeOp op, Pullback &pullback) {
    auto [dx, dy] = split(pullback.getBuilder(), pullback.getCotangent());
    pullback.accumulate(op.getX(), dx);
    pullback.accumulate(op.getY(), dy);
  });
  attachRule<SplitOp>(context, [](SplitOp op, Pullback &pullback) {
    pullback.accumulate(op.getPoint(), make(pullback.getBuilder(),
                                            pullback.getCotangent(op.getX()),
                                            pullback.getCotangent(op.getY())));
  });
  attachLoopRule<RepeatOp>(context);
}

// Three steps of (x, y) -> (x y, x) give x^3 y^2 as the first coordinate.
static constexpr StringLiteral program = R"mlir(
  func.func private @orbit(%first: !planar.point, %count: index) -> f64 {
    %last = planar.repeat %count, %first {
    ^bb0(%i: index, %point: !planar.point):
      %x, %y = planar.split %point
      %again:2 = planar.split %point
      %product = arith.mulf %x, %y : f64
      %next = planar.make %product, %again#0
      planar.yield %next
    }
    %x, %y = planar.split %last
    return %x : f64
  }
  func.func @main(%x: f64, %y: f64) -> (f64, f64, f64) {
    %count = arith.constant 3 : index
    %point = planar.make %x, %y
    %value, %gradient = autodiff.grad @orbit(%point, %count), wrt = [0]
        : (!planar.point, index) -> (f64, !planar.point)
    %again, %tangent = autodiff.jvp @orbit(%point, %count, %point), wrt = [0]
        : (!planar.point, index, !planar.point) -> (f64, f64)
    %dx, %dy = planar.split %gradient
    return %dx, %dy, %tangent : f64, f64, f64
  })mlir";

/// Replaces each point by a tensor. The reverse pass has left no
/// `planar.repeat`.
static void lower(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto retype = [&](Value value) {
    if (auto point = dyn_cast<DifferentiableTypeInterface>(value.getType()))
      value.setType(point.getPackedType());
  };
  llvm::for_each(op->getResults(), retype);
  llvm::for_each(op->getOperands(), retype);
  for (Region &region : op->getRegions())
    llvm::for_each(region.getArguments(), retype);
  if (isa<MakeOp>(op)) {
    op->getResult(0).replaceAllUsesWith(
        pack(b, op->getOperand(0), op->getOperand(1)));
    op->erase();
  } else if (isa<SplitOp>(op)) {
    auto [x, y] = unpack(b, op->getOperand(0));
    op->replaceAllUsesWith(ValueRange{x, y});
    op->erase();
  }
}

int main() {
  DialectRegistry registry;
  registry.insert<PlanarDialect>();
  registerForCompilation(registry);
  MLIRContext context(registry);
  auto module = parseSourceString<ModuleOp>(program, &context);
  PassManager manager(&context);
  manager.addPass(createReversePass());
  if (!module || failed(manager.run(*module)))
    return 1;
  module->walk(lower);

  FailureOr<ObjectCode> code = compile(*module, {"main"});
  if (failed(code))
    return 1;
  auto executable = Executable::load(&context, *code);
  if (failed(executable))
    return 1;
  llvm::ExitOnError check("error: ");
  double x = 2, y = 5;
  Array arguments[] = {Array({&x, nullptr, AutodiffF64, 0, {}}),
                       Array({&y, nullptr, AutodiffF64, 0, {}})};
  for (const Array &result :
       check((*executable)
                 ->getEntry("main")
                 .call(check(createCallContext()), arguments))) {
    result.print(llvm::outs());
    llvm::outs() << "\n";
  }
}
