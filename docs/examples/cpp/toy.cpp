//===- toy.cpp - A dialect of your own, with a gradient -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Differentiation/Passes.h"
#include "autodiff/Differentiation/Rule.h"
#include "autodiff/Execution/Executable.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

#include "ToyDialect.h.inc"

#include "ToyDialect.cpp.inc"
#define GET_OP_CLASSES
#include "ToyOps.h.inc"
#define GET_OP_CLASSES
#include "ToyOps.cpp.inc"

using namespace mlir;
using namespace mlir::autodiff;

void toy::ToyDialect::initialize() {
  addOperations<CubeOp>();
  // The rule.
  attachPartials<CubeOp>(*getContext(), [](Val x) { return 3 * square(x); });
}

static constexpr StringLiteral program = R"mlir(
  func.func private @loss(%x: tensor<?xf64>) -> tensor<f64> {
    %0 = toy.cube %x : tensor<?xf64>
    %1 = autodiff.square %0 : tensor<?xf64>
    %2 = autodiff.reduce_sum %1 : tensor<?xf64>
    return %2 : tensor<f64>
  }
  func.func @main(%x: tensor<?xf64>) -> tensor<?xf64> {
    %y, %dx = autodiff.grad @loss(%x), wrt = [0]
        : (tensor<?xf64>) -> (tensor<f64>, tensor<?xf64>)
    return %dx : tensor<?xf64>
  })mlir";

static void lower(toy::CubeOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Val x(builder, op.getX());
  op.replaceAllUsesWith(Value(x * square(x)));
  op.erase();
}

int main() {
  DialectRegistry registry;
  registry.insert<toy::ToyDialect>();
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
  double elements[] = {1, 2, -3};
  Array x({elements, nullptr, AutodiffF64, 1, {3}});
  std::vector<Array> results = check(
      (*executable)->getEntry("main").call(check(createCallContext()), x));
  results[0].print(llvm::outs());
  llvm::outs() << "\n";
}
