//===- Signature.cpp - A request in terms of values -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Signature.h"

#include "Program.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "autodiff/Support/Builders.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

using namespace mlir;
using namespace mlir::autodiff;

FailureOr<DerivativeSignature>
DerivativeSignature::get(Program &program, FunctionOpInterface callee,
                         ArrayRef<int64_t> wrt, ArrayRef<unsigned> seeded,
                         Location loc) {
  DerivativeSignature signature(callee, wrt);
  RaisedFunction &raised = signature.raised = program.getRaised(callee);
  Request request{program, loc, /*strongZero=*/false, /*isTransposed=*/false,
                  raised.obstacles};
  if (!raised.function)
    return request.emitError(callee.getLoc())
           << "@" << callee.getName() << " has no body";
  signature.outputs.assign(seeded);
  for (int64_t position : wrt) {
    if (!isDifferentiable(raised.function.getArgumentTypes()[position]))
      return request.emitError(callee.getLoc())
             << "cannot differentiate in argument " << position << " of @"
             << callee.getName()
             << ", since a tensor cannot stand for it there";
    if (signature.isWritten(position))
      signature.outputs.push_back(callee.getNumResults() +
                                  llvm::find(raised.written, position) -
                                  raised.written.begin());
  }
  return signature;
}

size_t DerivativeSignature::getNumShadows() const {
  return llvm::count_if(wrt, [&](int64_t position) {
    return hasShadow(getArgumentType(position));
  });
}

std::string DerivativeSignature::describeCotangent(unsigned output) const {
  if (output < callee.getNumResults())
    return "the cotangent of result " + std::to_string(output);
  return "the shadow of argument " +
         std::to_string(raised.written[output - callee.getNumResults()]);
}

static Value readValue(ImplicitLocOpBuilder &b, Value value) {
  return convertAtBorder(b, value, getRaisedType(value.getType()),
                         /*isOverwritten=*/true);
}

SmallVector<Value> DerivativeSignature::readCotangents(ImplicitLocOpBuilder &b,
                                                       ValueRange given) const {
  SmallVector<Value> cotangents(given.drop_back(getNumShadows()));
  auto shadow = given.begin() + cotangents.size();
  for (int64_t position : wrt)
    if (Value own = hasShadow(getArgumentType(position)) ? *shadow++ : Value();
        own && isWritten(position))
      cotangents.push_back(own);
  return llvm::map_to_vector(cotangents,
                             [&](Value value) { return readValue(b, value); });
}

static void store(ImplicitLocOpBuilder &b, Value tensor, Value shadow) {
  storeTensor(b, castTo(b, tensor, getRaisedType(shadow.getType())), shadow);
}

SmallVector<Value> DerivativeSignature::writeGradients(
    ImplicitLocOpBuilder &b, ValueRange gradients, ValueRange shadows) const {
  SmallVector<Value> values;
  auto next = shadows.begin();
  for (auto [position, gradient] : llvm::zip_equal(wrt, gradients)) {
    if (!hasShadow(getArgumentType(position))) {
      values.push_back(convertAtBorder(b, gradient, getArgumentType(position)));
      continue;
    }
    Value shadow = *next++, sum = gradient;
    // A buffer that is only read has the same contents at the end.
    if (!isWritten(position)) {
      Value earlier = readValue(b, shadow);
      if (!cast<ShapedType>(earlier.getType()).hasStaticShape())
        earlier = ExpectShapeOp::create(
            b, earlier, ShapeOfOp::create(b, gradient),
            ("the shadow of argument " + Twine(position)).str());
      sum = AddOp::create(b, earlier, gradient);
    }
    store(b, sum, shadow);
  }
  return values;
}

SmallVector<Value> DerivativeSignature::readTangents(ImplicitLocOpBuilder &b,
                                                     ValueRange given) const {
  auto value = given.begin(), shadow = given.take_back(getNumShadows()).begin();
  return llvm::map_to_vector(wrt, [&](int64_t position) {
    return readValue(b, hasShadow(getArgumentType(position)) ? *shadow++
                                                             : *value++);
  });
}

SmallVector<Value>
DerivativeSignature::writeTangents(ImplicitLocOpBuilder &b, ValueRange tangents,
                                   ValueRange shadows) const {
  SmallVector<Value> values;
  for (auto [output, tangent] : llvm::zip_equal(outputs, tangents)) {
    if (output < callee.getNumResults()) {
      values.push_back(
          convertAtBorder(b, tangent, callee.getResultTypes()[output]));
      continue;
    }
    ArrayRef<int64_t> earlier =
        ArrayRef(wrt).take_until([&, at = output](int64_t position) {
          return position == raised.written[at - callee.getNumResults()];
        });
    store(b, tangent, shadows[llvm::count_if(earlier, [&](int64_t position) {
            return hasShadow(getArgumentType(position));
          })]);
  }
  return values;
}

/// The place of the last store on which the active `contents` depends.
static Location findStore(Block &body, const Activity &activity,
                          Value contents) {
  Location loc = contents.getLoc();
  body.walk([&](DestinationStyleOpInterface op) {
    if (op->getNumResults() != 0 && activity.isActive(op->getResult(0)))
      loc = op.getLoc();
  });
  return loc;
}

LogicalResult DerivativeSignature::checkMemory(const Request &request,
                                               Block &body) const {
  auto sources = llvm::map_to_vector(wrt, [&](int64_t position) -> Value {
    return body.getArgument(position);
  });
  size_t numResults = callee.getNumResults();
  for (unsigned result : llvm::seq(numResults + raised.written.size())) {
    bool isReturned = result < numResults;
    Value contents = body.back().getOperand(result);
    // No request has a shadow for a global, which may well be scratch memory.
    if (llvm::is_contained(outputs, result) ||
        (isReturned
             ? !isa<MemRefType>(callee.getResultTypes()[result])
             : raised.written[result - numResults] >= callee.getNumArguments()))
      continue;
    Activity activity(getBodyOps(body), sources, contents);
    if (!activity.isActive(contents))
      continue;
    InFlightDiagnostic error =
        request.emitError(findStore(body, activity, contents));
    error << "this puts an active value in memory that has no shadow: ";
    if (isReturned)
      error << "result " << result << " of @" << callee.getName()
            << "; return a tensor, or pass that buffer as an argument in 'wrt'";
    else
      error << "argument " << raised.written[result - numResults] << " of @"
            << callee.getName()
            << "; add that argument to 'wrt', or store the value behind "
               "'autodiff.stop_gradient'";
    return error;
  }
  return success();
}
