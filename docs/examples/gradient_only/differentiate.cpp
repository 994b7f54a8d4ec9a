// Prints the gradient of a function as IR, with none of the back ends.

#include "autodiff/Differentiation/Passes.h"
#include "autodiff/Rules/Rules.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

static constexpr StringLiteral kSource = R"mlir(
func.func @f(%x: f64) -> f64 {
  %y = math.sin %x : f64
  return %y : f64
})mlir";

int main() {
  DialectRegistry registry;
  registry.insert<func::FuncDialect, math::MathDialect>();
  autodiff::registerDifferentiation(registry);
  MLIRContext context(registry);
  auto module = parseSourceString<ModuleOp>(kSource, &context);

  autodiff::ReversePassOptions options;
  options.entry = "f";
  PassManager manager(&context);
  manager.addPass(autodiff::createReversePass(options));
  if (!module || failed(manager.run(*module)))
    return 1;
  module->print(llvm::outs());
}
