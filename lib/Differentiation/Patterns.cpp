//===- Patterns.cpp - Finding the pattern of a Jacobian -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The pattern is found at run time, by a program that has the control flow and
// the indexing of the `jvp`, but computes with sets of columns in place of
// numbers. See Hill and Dalle, "Sparser, Better, Faster, Stronger" (2025).
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"

#include "DataDependence.h"
#include "PatternSweep.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Decompose.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace mlir::autodiff;

Value PatternFunction::buildKey(ImplicitLocOpBuilder &b,
                                ValueRange arguments) const {
  Sizes extents;
  SmallVector<Val> parts;
  for (auto [argument, own] :
       llvm::zip_equal(arguments, func::FuncOp(function).getArguments())) {
    Val x(b, argument);
    if (isSparse(argument)) {
      extents.append(extentsOf(x));
      parts.push_back(flatten(x.create<SparseCoordinatesOp>(x)));
    }
    if (isAggregate(x.getType()))
      x = x.wrap(getPayload(b, x));
    extents.append(extentsOf(x));
    if (!isStructure(argument.getType()) || own.use_empty())
      continue;
    x = asTensor(x);
    if (x.getElementType().isIndex())
      x = x.create<arith::IndexCastOp>(
          cast<ShapedType>(x.getType()).clone(b.getI64Type()), x);
    parts.push_back(flatten(convert(x, b.getI64Type())));
  }
  // The extents come first, since they say where each other part ends.
  parts.insert(parts.begin(), makeShape(b, extents));
  return concat(parts, 0);
}

int64_t PatternFunction::hash(Program &program, StringRef salt) const {
  llvm::BLAKE3 hasher;
  hasher.update(salt);
  SetVector<func::FuncOp> reached = program.findReached(function);
  reached.insert(function);
  for (func::FuncOp each : reached) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    each->print(stream, OpPrintingFlags()
                            .printGenericOpForm()
                            .useLocalScope()
                            .elideLargeElementsAttrs(INT64_MAX));
    hasher.update(text);
    each.walk([&](Operation *op) {
      op->getAttrDictionary().walk([&](DenseResourceElementsAttr weights) {
        hasher.update(
            StringRef(weights.getData().data(), weights.getData().size()));
      });
    });
  }
  return llvm::support::endian::read<int64_t, llvm::endianness::little>(
      hasher.final<sizeof(int64_t)>().data());
}

/// Reduces `body` to ops that `PatternSweep` can trace from `seed`.
static void prepareTracing(Program &program, Block &body, Value seed) {
  // The sweep follows values, on which neither rules nor stopped gradients
  // bear.
  program.inlineCalls(body, /*evenMarked=*/true);
  body.walk([](StopGradientOp op) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    op.replaceAllUsesWith(castTo(b, op.getX(), op.getType()));
    op.erase();
  });
  Effects().strip({body.begin(), std::prev(body.end())});
  prepareBody(program, body, seed);
  // That may have outlined deep loops.
  program.inlineCalls(body, /*evenMarked=*/true);

  SmallVector<linalg::LinalgOp> irregular;
  Activity activity(getBodyOps(body), seed, body.back().getOperands());
  body.walk([&](linalg::LinalgOp op) {
    if (llvm::any_of(op->getResults(),
                     [&](Value x) { return activity.isActive(x); }) &&
        !PatternSweep::takes(op, activity))
      irregular.push_back(op);
  });
  IRRewriter rewriter(seed.getContext());
  for (linalg::LinalgOp op : irregular) {
    rewriter.setInsertionPoint(op);
    expandToLoops(rewriter, op);
  }
  runBothSides(body);
}

FailureOr<PatternFunction> autodiff::tracePattern(Program &program,
                                                  func::FuncOp product,
                                                  int64_t position,
                                                  Location loc) {
  func::FuncOp function = program.declare(product, "_pattern", {}, {});
  IRMapping mapping;
  product.getBody().cloneInto(&function.getBody(), mapping);
  Block &body = function.front();
  Value seed = body.getArguments().back(), x = body.getArgument(position);
  prepareTracing(program, body, seed);

  ExtentAnalysis extents;
  extents.set(seed, extents.get(x));
  Activity activity(getBodyOps(body), seed, body.back().getOperands());
  FailureOr<Value> sets =
      PatternSweep(extents, body, activity, findData(body)).run(body, seed);
  if (failed(sets))
    return failure();

  // What is left of the tangents serves only for its shapes.
  body.back().setOperands(*sets);
  seed.replaceAllUsesWith(x);
  body.eraseArgument(body.getNumArguments() - 1);
  function.setFunctionType(FunctionType::get(
      function.getContext(), body.getArgumentTypes(), sets->getType()));
  Effects().strip({body.begin(), std::prev(body.end())});
  simplify(function);

  DenseSet<Value> data = findData(body);
  bool isStructural = !data.contains(body.back().getOperand(0)) &&
                      !mayShapeDependOn(body, data);
  if (!isStructural)
    emitRemark(loc) << "real numbers decide a number of iterations, a branch "
                       "or a shape, so "
                       "the sparsity pattern is found again in every call, for "
                       "those numbers";
  return PatternFunction{function, isStructural};
}
