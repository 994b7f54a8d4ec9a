//===- Activity.cpp - Activity analysis -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Activity.h"
#include "Remarks.h"

#include "autodiff/Differentiation/Interfaces.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "autodiff/Support/Builders.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

using Key = llvm::PointerUnion<Value, Attribute>;

/// Whether `key` may carry a derivative. An unknown type is assumed to.
static bool mayHoldFloats(Key key) {
  auto value = dyn_cast<Value>(key);
  if (value && isa<SequenceType>(value.getType()))
    return isDifferentiable(value.getType());
  return !value || !getElementTypeOrSelf(value).isIntOrIndex();
}

static bool isMemory(Key key) {
  auto value = dyn_cast<Value>(key);
  return !value || !isa<ComplexType, FloatType, IndexType, IntegerType,
                        DifferentiableTypeInterface, SequenceType, TensorType,
                        VectorType>(value.getType());
}

/// Whether `op` makes an address of floats out of integers, as `llvm.inttoptr`
/// does, or out of a buffer of them, as `memref.view` does.
static bool forgesPointer(Operation *op) {
  return op->getNumResults() == 1 && op->getNumOperands() != 0 &&
         op->getNumRegions() == 0 && isMemory(op->getResult(0)) &&
         mayHoldFloats(op->getResult(0)) && isMemoryEffectFree(op) &&
         llvm::none_of(op->getOperands(), [](Value operand) {
           return mayHoldFloats(operand) || isa<TensorType>(operand.getType());
         });
}

SmallVector<Value> autodiff::getSharedMemory(Block &body) {
  SmallVector<Value> values(body.getArguments());
  llvm::append_range(values, body.back().getOperands());
  llvm::erase_if(values, [](Value value) { return !isMemory(value); });
  return values;
}

unsigned Activity::getNode(Key key) {
  auto [entry, isNew] = numbers.try_emplace(key, nodes.size());
  if (isNew)
    nodes.emplace_back().key = key;
  return entry->second;
}

const Activity::Node *Activity::findNode(Value value) const {
  auto entry = numbers.find(value);
  return entry == numbers.end() ? nullptr : &nodes[entry->second];
}

void Activity::addEdge(Key from, Key to, Operation *op) {
  if (!mayHoldFloats(from) || !mayHoldFloats(to))
    return;
  Edge edge{getNode(from), getNode(to), op};
  nodes[edge.from].out.push_back(edges.size());
  nodes[edge.to].in.push_back(edges.size());
  edges.push_back(edge);
}

/// Adds an edge. If both ends refer to memory they may alias, so the reverse
/// edge is added too.
void Activity::addFlow(Key from, Key to, Operation *op) {
  addEdge(from, to, op);
  if (isMemory(from) && isMemory(to))
    addEdge(to, from, op);
}

void Activity::addMemoryAccesses(Operation *op, ArrayRef<Value> inputs) {
  SmallVector<Key> read, written;
  bool declares = isa<MemoryEffectOpInterface>(op);
  bool isAnywhere = !declares || hasEffect<MemoryEffects::Write>(op);
  if (!isa<CallOpInterface>(op))
    op->getAttrDictionary().walk([&](SymbolRefAttr global) {
      for (Value result : op->getResults())
        addFlow(global, result, op);
      if (isAnywhere)
        written.push_back(global);
    });
  if (!effects.hasOwnEffect(op))
    return;
  for (Value input : inputs) {
    if (isMemory(input) &&
        (!declares || hasEffect<MemoryEffects::Write>(op, input)))
      written.push_back(input);
    if (!isMemory(input) || !declares ||
        !hasEffect<MemoryEffects::Write>(op, input) ||
        hasEffect<MemoryEffects::Read>(op, input))
      read.push_back(input);
  }
  // An op that does not declare where it writes may write to any memory that it
  // is given.
  if (written.empty() && isAnywhere)
    llvm::copy_if(inputs, std::back_inserter(written), isMemory);
  for (Key from : read)
    for (Key to : written)
      addEdge(from, to, op);
}

void Activity::addCall(func::CallOp call) {
  func::FuncOp callee = effects.getCallee(call);
  callees.insert(callee);
  for (auto [operand, argument] :
       llvm::zip(call.getOperands(), callee.getArguments()))
    addFlow(operand, argument, call);
  for (Block &block : callee.getBody())
    if (auto exit = dyn_cast<func::ReturnOp>(block.back()))
      for (auto [value, result] :
           llvm::zip(exit.getOperands(), call.getResults()))
        addFlow(value, result, call);
}

void Activity::addOp(Operation *op) {
  auto depend = [&](Value from, Value to) { addFlow(from, to, op); };
  if (auto call = dyn_cast<func::CallOp>(op)) {
    func::FuncOp callee = effects.getCallee(call);
    if (!callee.isExternal() && !hasCustomRule(callee))
      return addCall(call);
  }
  for (Block *successor : op->getSuccessors())
    for (Value operand : op->getOperands())
      for (Value argument : successor->getArguments())
        depend(operand, argument);

  auto rule = dyn_cast<DifferentiableOpInterface>(op);
  if (rule)
    rule.getDependencies(depend);
  if (rule && !effects.hasOwnEffect(op))
    return;

  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  getAllDependencies(op, depend);
  for (Value input : inputs)
    for (Value result : op->getResults())
      depend(input, result);
  addMemoryAccesses(op, inputs.getArrayRef());
}

Activity::Activity(ArrayRef<Operation *> ops, ValueRange sources,
                   ValueRange sinks) {
  SmallVector<Value> forged;
  auto add = [&](Operation *op) {
    addOp(op);
    if (forgesPointer(op))
      forged.push_back(op->getResult(0));
  };
  for (Operation *op : ops)
    op->walk(add);
  for (size_t i = 0; i < callees.size(); ++i)
    callees[i]->getRegion(0).walk(add);

  // Buffer arguments may alias each other or a global.
  if (!ops.empty()) {
    auto buffers =
        llvm::filter_to_vector(ops.front()->getBlock()->getArguments(),
                               [](Value x) { return isMemory(x); });
    for (Value buffer : buffers)
      for (unsigned i : llvm::seq(nodes.size()))
        if (Key key = nodes[i].key;
            isa<Attribute>(key) ||
            llvm::is_contained(buffers, cast<Value>(key)))
          addFlow(buffer, key, ops.front());
  }
  // A forged pointer may point anywhere, including into the caller's memory.
  for (Value pointer : forged)
    for (unsigned i : llvm::seq(nodes.size()))
      if (isMemory(nodes[i].key))
        addFlow(pointer, nodes[i].key, pointer.getDefiningOp());
  propagate(sources, join({sinks, forged}));
}

void Activity::propagate(ValueRange sources, ValueRange sinks) {
  SmallVector<unsigned> queue;
  auto vary = [&](unsigned node, Value source) {
    if (nodes[node].source)
      return;
    nodes[node].source = source;
    queue.push_back(node);
  };
  for (Value source : sources)
    vary(getNode(source), source);
  for (size_t i = 0; i < queue.size(); ++i)
    for (unsigned edge : nodes[queue[i]].out)
      vary(edges[edge].to, nodes[queue[i]].source);

  queue.clear();
  auto activate = [&](unsigned node, Operation *next) {
    if (!nodes[node].source || std::exchange(nodes[node].isActive, true))
      return;
    nodes[node].next = next;
    queue.push_back(node);
  };
  for (Value sink : sinks)
    activate(getNode(sink), nullptr);
  for (size_t i = 0; i < queue.size(); ++i)
    for (unsigned edge : nodes[queue[i]].in)
      activate(edges[edge].from, edges[edge].op);
}

bool Activity::isVaried(Value value) const {
  const Node *node = findNode(value);
  return node && node->source;
}

bool Activity::isActive(Value value) const {
  const Node *node = findNode(value);
  return node && node->isActive;
}

Operation *Activity::getNextOp(Value value) const {
  assert(isActive(value) && "only an active value has a path to a sink");
  return findNode(value)->next;
}

Value Activity::getSource(Value value) const {
  assert(isVaried(value) && "only a varied value has a source");
  return findNode(value)->source;
}

SmallVector<Value> Activity::getActiveCaptures(Operation *op) const {
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(op->getRegions(), captures);
  return llvm::filter_to_vector(captures, [&](Value value) {
    return isActive(value) &&
           llvm::any_of(findNode(value)->out, [&](unsigned edge) {
             return nodes[edges[edge].to].isActive &&
                    op->isAncestor(edges[edge].op);
           });
  });
}

LogicalResult Activity::checkMemory(
    function_ref<InFlightDiagnostic(Operation *)> emitError) const {
  auto findCrossing = [&](bool intoMemory) {
    return llvm::find_if(edges, [&](const Edge &edge) {
      const Node &from = nodes[edge.from], &to = nodes[edge.to];
      return from.isActive && to.isActive && isMemory(from.key) != intoMemory &&
             isMemory(to.key) == intoMemory;
    });
  };
  const Edge *write = findCrossing(true), *read = findCrossing(false);
  if (write == edges.end())
    return success();
  InFlightDiagnostic error = emitError(write->op);
  error << "puts an active value in memory or in a value of an opaque type, "
           "where no gradient can follow it; "
        << suggestLowering(write->op)
        << "keep it in a tensor, or give a function around it a rule with '"
        << kBpropAttrName << "'";
  if (read != edges.end())
    error.attachNote(read->op->getLoc())
        << "it comes back through '" << read->op->getName()
        << "' here, and then bears on the result";
  else
    error.attachNote() << "the caller sees that memory; to write a value there "
                          "without its gradient, use 'autodiff.stop_gradient'";
  return error;
}
