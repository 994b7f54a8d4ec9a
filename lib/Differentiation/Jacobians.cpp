//===- Jacobians.cpp - Jacobians and Hessians -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A Jacobian is a `vmap` of a `jvp` or of a `vjp` over seeds, a chunk at a
// time. Each seed is the sum of the unit vectors of one colour. In a dense
// Jacobian each column or row has a colour of its own. In a sparse one, columns
// that share no row may have the same.
//
//===----------------------------------------------------------------------===//

#include "Jacobians.h"

#include "Patterns.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Utils/Tensors.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

/// By default a chunk has at most this many seeds. It has fewer if its seeds or
/// its products would have more than `kMostChunkElements`.
static constexpr int64_t kMostSeeds = 64, kMostChunkElements = 1 << 24;

func::FuncOp autodiff::buildProduct(Program &program, func::FuncOp function,
                                    ArrayRef<int64_t> wrt, bool isForward,
                                    bool strongZero) {
  SmallVector<Type> inputs(function.getArgumentTypes());
  inputs.push_back(isForward ? function.getArgumentTypes()[wrt.front()]
                             : function.getResultTypes().front());
  return program.build(
      function, isForward ? "_column" : "_row", inputs,
      [&](ImplicitLocOpBuilder &b, ValueRange operands) -> SmallVector<Value> {
        Operation *request =
            isForward ? JvpOp::create(b, function, operands, wrt, strongZero)
                      : VjpOp::create(b, function, operands, wrt, strongZero);
        return request->getResults().drop_front();
      });
}

static Index countElements(Val x) {
  return product(x.getBuilder(), extentsOf(x));
}

namespace {
/// Builds the Jacobians of `function`, which has one result, at `arguments`.
class JacobianBuilder {
public:
  JacobianBuilder(Program &program, RequestOpInterface op,
                  func::FuncOp function, ImplicitLocOpBuilder &b,
                  ValueRange arguments, Value result)
      : program(program), op(op), function(function), b(b),
        arguments(arguments), result(b, result) {
    if (auto mode = op->getAttrOfType<StringAttr>("mode"))
      isForward = mode == "forward";
    if (isa<HessianOp>(op))
      isForward = true;
  }

  SmallVector<Value> buildDense(ArrayRef<int64_t> wrt, TypeRange types);
  FailureOr<Value> buildSparse(int64_t position, Type type);

private:
  Val getArgument(int64_t position) const { return {b, arguments[position]}; }
  SmallVector<Value> multiply(ArrayRef<int64_t> wrt, bool byColumns,
                              Val colours, Index numColours);
  FailureOr<Value> buildTicket(int64_t position);

  Program &program;
  RequestOpInterface op;
  func::FuncOp function;
  ImplicitLocOpBuilder &b;
  ValueRange arguments;
  Val result;
  /// The mode, if it is prescribed.
  std::optional<bool> isForward;
};
} // namespace

/// Multiplies the Jacobian by one seed for each colour, which is 1 where the
/// vector `colours` has that colour. Returns the products along a new first
/// axis: one tensor by columns, and by rows one for each entry of `wrt`.
SmallVector<Value> JacobianBuilder::multiply(ArrayRef<int64_t> wrt,
                                             bool byColumns, Val colours,
                                             Index numColours) {
  func::FuncOp product =
      buildProduct(program, function, wrt, byColumns, op.getStrongZero());
  Val input = byColumns ? getArgument(wrt.front()) : result;
  colours = reshape(colours, extentsOf(input));
  auto buildChunk = [&](Index start, Index count) -> SmallVector<Value> {
    Val wanted = convert(range(b, count) + toInteger(b, start),
                         colours.getElementType());
    while (wanted.getRank() <= colours.getRank())
      wanted = expandDims(wanted, -1);
    Value seeds = convert(eq(colours, wanted), input.getElementType());
    return VmapOp::create(b, product, join({arguments, seeds}),
                          static_cast<int64_t>(arguments.size()))
        .getResults();
  };

  SmallVector<Val> outputs = {result};
  if (!byColumns)
    outputs =
        llvm::map_to_vector(wrt, [&](int64_t i) { return getArgument(i); });
  Index largest = countElements(input).max(1);
  for (Val output : outputs)
    largest = largest.max(countElements(output));
  auto given = op->getAttrOfType<IntegerAttr>("chunk");
  Index chunk =
      given ? Index(b, given.getInt())
            : (Index(b, kMostChunkElements) / largest).min(kMostSeeds).max(1);
  if (numColours.getConstant().value_or(INT64_MAX) <=
      chunk.getConstant().value_or(0))
    return buildChunk({b, 0}, numColours);

  bool isEven = numColours.getConstant() && (numColours % chunk).is(0);
  auto stacks = llvm::map_to_vector(outputs, [&](Val output) -> Value {
    Sizes extents = extentsOf(output);
    extents.insert(extents.begin(), numColours);
    return tensor::EmptyOp::create(b, extents, output.getElementType());
  });
  return buildLoop(b, {b, 0}, numColours.ceilDiv(chunk), stacks,
                   [&](Index trip, ValueRange filled) {
                     Index start = trip * chunk;
                     SmallVector<Value> parts = buildChunk(
                         start, isEven ? chunk : chunk.min(numColours - start));
                     for (auto [part, stack] : llvm::zip_equal(parts, filled))
                       part = overwrite({b, stack}, 0, start, {b, part});
                     return parts;
                   });
}

SmallVector<Value> JacobianBuilder::buildDense(ArrayRef<int64_t> wrt,
                                               TypeRange types) {
  // `matrix` has the Jacobian's elements in order.
  auto finish = [&](Val matrix, int64_t position) -> Value {
    Sizes extents = extentsOf(result);
    extents.append(extentsOf(getArgument(position)));
    return reshape(convert(matrix, getArgument(position).getElementType()),
                   extents);
  };
  auto buildByColumns = [&] {
    return llvm::map_to_vector(wrt, [&](int64_t position) {
      Index count = countElements(getArgument(position));
      Val columns(
          b, multiply(position, /*byColumns=*/true, range(b, count), count)[0]);
      return finish(moveAxis(columns, 0, -1), position);
    });
  };
  Index numRows = countElements(result), numColumns(b, 0);
  auto buildByRows = [&] {
    SmallVector<Value> all =
        multiply(wrt, /*byColumns=*/false, range(b, numRows), numRows);
    for (auto [rows, position] : llvm::zip_equal(all, wrt))
      rows = finish({b, rows}, position);
    return all;
  };
  for (int64_t position : wrt)
    numColumns = numColumns + countElements(getArgument(position));
  std::optional<bool> byColumns = isForward;
  if (!byColumns && numRows.is(1))
    byColumns = numColumns.is(1);
  if (!byColumns && numRows.getConstant() && numColumns.getConstant())
    byColumns = numColumns.getConstant() <= numRows.getConstant();
  if (byColumns)
    return castAll(b, *byColumns ? buildByColumns() : buildByRows(), types);
  return buildIf(b, numColumns.le(numRows), types, buildByColumns, buildByRows);
}

/// Builds the ticket of the colouring, which is looked up before it is
/// computed.
FailureOr<Value> JacobianBuilder::buildTicket(int64_t position) {
  func::FuncOp tracer =
      buildProduct(program, function, position, /*isForward=*/true);
  if (failed(program.expandReached(tracer, op.getLoc())))
    return failure();
  FailureOr<PatternFunction> pattern =
      tracePattern(program, tracer, position, op.getLoc());
  if (failed(pattern))
    return failure();

  StringRef method = !isForward ? "both" : *isForward ? "columns" : "rows";
  // A custom rule need not be a true derivative, so the Hessian may not be
  // symmetric.
  if (isa<HessianOp>(op) &&
      llvm::none_of(program.findReached(op), hasCustomRule))
    method = "star";
  Value key = pattern->buildKey(b, arguments);
  int64_t site = pattern->hash(program, method);
  // Sets last only until they are coloured, so nothing may come in between.
  func::FuncOp both = program.build(
      function, "_colouring", ValueRange(join({arguments, key})),
      [&](ImplicitLocOpBuilder &inside,
          ValueRange operands) -> SmallVector<Value> {
        inside.setLoc(op.getLoc());
        Value sets =
            buildCall(inside, pattern->function, operands.drop_back())[0];
        return {ColourPatternOp::create(
            inside, operands.back(), sets,
            countElements({inside, operands[position]}).getValue(), site,
            method)};
      });
  both.setNoInline(true);
  auto colour = [&] { return buildCall(b, both, join({arguments, key})); };
  if (!pattern->isStructural)
    return colour().front();
  Val known(b, RecallColouringOp::create(b, key, site));
  return buildIf(b, castTo(b, eq(known, 0), b.getI1Type()), known.getType(),
                 colour, [&] { return SmallVector<Value>{known}; })
      .front();
}

FailureOr<Value> JacobianBuilder::buildSparse(int64_t position, Type type) {
  FailureOr<Value> ticket = buildTicket(position);
  if (failed(ticket))
    return failure();
  auto colouring = ReadColouringOp::create(b, *ticket);
  Val x = getArgument(position), places(b, colouring.getPlaces());
  auto getCount = [&](bool ofColumns) {
    return readIndex({b, colouring.getCounts()}, {b, ofColumns ? 0 : 1});
  };
  auto compress = [&](bool byColumns) {
    Val colours(b, byColumns ? colouring.getColumnColours()
                             : colouring.getRowColours());
    Val products(
        b, multiply(position, byColumns, colours, getCount(byColumns)).front());
    return flatten(convert(products, x.getElementType()));
  };

  Val products = compress(isForward.value_or(true));
  if (!isForward)
    products = branch(
        x.wrap(getCount(/*ofColumns=*/false).eq(0)), products.getType(),
        [&] { return products; },
        [&] { return concat({products, compress(/*byColumns=*/false)}, 0); });
  Value pattern =
      SparsePatternOp::create(
          b, makeShape(b, {countElements(result), countElements(x)}),
          ValueRange{colouring.getIndptr(), colouring.getIndices()}, type)
          .getResult();
  return castTo(b, withPayload(b, pattern, gather(products, places)), type);
}

/// Adds a function that returns only result `position` of `function`. It leaves
/// out the effects that it can, since the request's own call has had those.
static FailureOr<func::FuncOp> buildOneResult(Program &program,
                                              func::FuncOp function,
                                              unsigned position, Location loc) {
  func::FuncOp only = program.build(
      function, "_result", function.getArgumentTypes(),
      [&](ImplicitLocOpBuilder &b, ValueRange arguments) -> SmallVector<Value> {
        return {buildCall(b, function, arguments)[position]};
      });
  if (failed(program.expandReached(function, loc)))
    return failure();
  Block &body = only.front();
  program.inlineCalls(body);
  Effects().strip({body.begin(), std::prev(body.end())});
  return only;
}

LogicalResult autodiff::expandJacobian(Program &program, RequestOpInterface op,
                                       FunctionOpInterface callee) {
  const RaisedFunction &raised = program.getRaised(callee);
  func::FuncOp function = raised.function;
  if (!function)
    return op.emitOpError("cannot differentiate @")
           << callee.getName() << ", which has no body";
  if (!raised.written.empty())
    return op.emitOpError("runs @")
           << callee.getName()
           << " many times, so that may not write its caller's buffers";

  ArrayRef<int64_t> wrt = op.getWrt();
  bool isHessian = isa<HessianOp>(op);
  if (isHessian)
    function = program.build(function, "_gradient", function.getArgumentTypes(),
                             [&](ImplicitLocOpBuilder &b,
                                 ValueRange arguments) -> SmallVector<Value> {
                               return GradOp::create(b, function, arguments,
                                                     wrt, op.getStrongZero())
                                   .getResults();
                             });
  unsigned position = isHessian ? function.getNumResults() - 1 : 0;
  FailureOr<func::FuncOp> only =
      buildOneResult(program, function, position, op.getLoc());
  if (failed(only))
    return failure();

  TypeRange types = TypeRange(op->getResultTypes()).take_back(wrt.size());
  bool hasFailed = false;
  func::FuncOp whole = program.build(
      function, "_jacobian", function.getArgumentTypes(),
      [&](ImplicitLocOpBuilder &b, ValueRange arguments) {
        b.setLoc(op.getLoc());
        SmallVector<Value> results = buildCall(b, function, arguments), dense;
        JacobianBuilder jacobians(program, op, *only, b, arguments,
                                  results[position]);
        SmallVector<int64_t> denseWrt;
        for (auto [i, type] : llvm::zip_equal(wrt, types))
          if (!isSparse(type))
            denseWrt.push_back(i);
        if (!denseWrt.empty())
          dense = jacobians.buildDense(
              denseWrt, llvm::filter_to_vector(
                            types, [](Type t) { return !isSparse(t); }));
        auto *next = dense.begin();
        for (auto [i, type] : llvm::zip_equal(wrt, types)) {
          FailureOr<Value> jacobian =
              isSparse(type) ? jacobians.buildSparse(i, type) : *next++;
          if ((hasFailed = failed(jacobian)))
            break;
          results.push_back(*jacobian);
        }
        return results;
      });
  if (hasFailed || failed(program.expandWithin(whole)))
    return failure();
  program.inlineCalls(whole.front());

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Border border(b, raised, op->getOperands());
  auto call = func::CallOp::create(
      b, whole, castAll(b, border.getArguments(), whole.getArgumentTypes()));
  op->replaceAllUsesWith(
      border.finish(call.getResults(), op->getResultTypes()));
  op.erase();
  program.inlineCall(call, /*marksCallSite=*/false);
  return success();
}
