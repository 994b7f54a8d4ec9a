//===- Functions.cpp - Raising a function and its callees -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers.h"

#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Transforms/Calls.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;

void autodiff::addRaisingDialects(DialectRegistry &registry) {
  registry.insert<AutodiffDialect, affine::AffineDialect, arith::ArithDialect,
                  bufferization::BufferizationDialect, cf::ControlFlowDialect,
                  complex::ComplexDialect, func::FuncDialect,
                  linalg::LinalgDialect, math::MathDialect,
                  memref::MemRefDialect, scf::SCFDialect, tensor::TensorDialect,
                  ub::UBDialect, vector::VectorDialect, index::IndexDialect>();
}

//===----------------------------------------------------------------------===//
// Searches
//===----------------------------------------------------------------------===//

static bool hasOwnType(Operation *op, function_ref<bool(Type)> matches) {
  return llvm::any_of(op->getOperandTypes(), matches) ||
         llvm::any_of(op->getResultTypes(), matches) ||
         llvm::any_of(op->getRegions(), [&](Region &region) {
           return !region.empty() &&
                  llvm::any_of(region.getArgumentTypes(), matches);
         });
}

bool raising::hasType(Operation *root, function_ref<bool(Type)> matches) {
  return root
      ->walk([&](Operation *op) {
        return WalkResult(failure(hasOwnType(op, matches)));
      })
      .wasInterrupted();
}

void raising::retype(func::FuncOp function, function_ref<Type(Type)> convert) {
  function.walk([&](Block *block) {
    for (Value argument : block->getArguments())
      argument.setType(convert(argument.getType()));
    for (Operation &op : *block)
      for (Value result : op.getResults())
        result.setType(convert(result.getType()));
  });
  function.walk([](UnrealizedConversionCastOp cast) {
    if (cast->getOperandTypes() != cast->getResultTypes())
      return;
    cast.replaceAllUsesWith(cast.getInputs());
    cast.erase();
  });
}

bool raising::isRaised(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  auto alloc = dyn_cast<bufferization::AllocTensorOp>(op);
  return dialect == "tosa" ||
         (dialect == "bufferization" &&
          !(alloc && isSparse(alloc.getType()))) ||
         isa<affine::AffineForOp, affine::AffineIfOp, affine::AffineParallelOp>(
             op) ||
         op->getNumSuccessors() != 0 ||
         (isa<FunctionOpInterface>(op) && !isa<func::FuncOp>(op)) ||
         hasOwnType(op, [](Type type) { return getRaisedType(type) != type; });
}

/// The functions with a body that `function` calls or names as a rule. The
/// callee of a request is raised when the request is expanded.
static SmallVector<FunctionOpInterface> getReferences(SymbolTable &symbols,
                                                      Operation *function) {
  SmallVector<FunctionOpInterface> found;
  function->walk([&](Operation *op) {
    if (!isa<RequestOpInterface>(op))
      op->getAttrDictionary().walk([&](FlatSymbolRefAttr name) {
        auto other = symbols.lookup<FunctionOpInterface>(name.getAttr());
        if (other && !other.isExternal())
          found.push_back(other);
      });
  });
  return found;
}

SetVector<Operation *> raising::findReached(SymbolTable &symbols,
                                            ArrayRef<Operation *> roots) {
  SetVector<Operation *> reached(llvm::from_range, roots);
  for (size_t i = 0; i < reached.size(); ++i)
    reached.insert_range(getReferences(symbols, reached[i]));
  return reached;
}

bool raising::reachesOp(SymbolTable &symbols, Operation *root,
                        function_ref<bool(Operation *)> matches) {
  return llvm::any_of(findReached(symbols, root), [&](Operation *function) {
    return function
        ->walk([&](Operation *op) { return WalkResult(failure(matches(op))); })
        .wasInterrupted();
  });
}

bool autodiff::needsRaising(SymbolTable &symbols,
                            FunctionOpInterface function) {
  return !function.isExternal() && reachesOp(symbols, function, isRaised);
}

//===----------------------------------------------------------------------===//
// Groups of functions
//===----------------------------------------------------------------------===//

namespace {
/// Raises copies of the functions that one reaches. Most calls are inlined.
/// Each function that remains first gets a signature of tensors, so that its
/// buffers are its own, and is then raised alone.
class Group {
public:
  Group(SymbolTable &symbols, FunctionOpInterface original) : symbols(symbols) {
    copyFunctions(original);
  }

  RaisedFunction raise();

private:
  void copyFunctions(FunctionOpInterface original);
  void inlineCalls();
  void findGlobals();
  void planSignature(func::FuncOp function);
  void raiseCall(func::CallOp call);

  SymbolTable &symbols;
  /// The copies, with the first one's first.
  SmallVector<func::FuncOp> functions;
  /// Those that are used other than by calls, and so keep their signatures.
  DenseSet<Operation *> fixed;
  /// The globals that become arguments.
  SetVector<memref::GlobalOp> globals;
  struct Signature : RaisedFunction {
    SmallVector<Type> inputs, results;
  };
  DenseMap<Operation *, Signature> signatures;
  SmallVector<Obstacle, 0> obstacles;
};
} // namespace

static func::FuncOp copyAsFunc(FunctionOpInterface original) {
  if (auto plain = dyn_cast<func::FuncOp>(*original))
    return plain.clone();
  auto copy = func::FuncOp::create(
      original.getLoc(), original.getName(),
      FunctionType::get(original.getContext(), original.getArgumentTypes(),
                        original.getResultTypes()));
  IRMapping mapping;
  original.getFunctionBody().cloneInto(&copy.getBody(), mapping);
  for (Block &block : copy.getBody()) {
    Operation &exit = block.back();
    if (exit.getNumSuccessors() != 0 ||
        exit.getOperandTypes() != copy.getResultTypes())
      continue;
    OpBuilder builder(&exit);
    func::ReturnOp::create(builder, exit.getLoc(), exit.getOperands());
    exit.erase();
  }
  return copy;
}

void Group::copyFunctions(FunctionOpInterface original) {
  DenseMap<Attribute, func::FuncOp> copies;
  for (Operation *op : findReached(symbols, original.getOperation())) {
    auto function = cast<FunctionOpInterface>(op);
    func::FuncOp copy = functions.emplace_back(copyAsFunc(function));
    copy.setName((function.getName() + "_raised").str());
    copy.setPrivate();
    symbols.insert(copy, std::next(op->getIterator()));
    copies[FlatSymbolRefAttr::get(function.getNameAttr())] = copy;
    if (hasCustomRule(copy))
      fixed.insert(copy);
  }
  for (func::FuncOp function : functions) {
    function.walk([&](Operation *op) {
      auto call = dyn_cast<CallOpInterface>(op);
      if (func::FuncOp callee = call ? copies.lookup(dyn_cast<SymbolRefAttr>(
                                           call.getCallableForCallee()))
                                     : nullptr) {
        ImplicitLocOpBuilder b(op->getLoc(), op);
        auto plain = func::CallOp::create(b, callee, call.getArgOperands());
        plain.setNoInline(op->hasAttr("no_inline"));
        op->replaceAllUsesWith(plain);
        return op->erase();
      }
      if (isa<RequestOpInterface>(op))
        return;
      AttrTypeReplacer replacer;
      replacer.addReplacement([&](FlatSymbolRefAttr name) -> Attribute {
        func::FuncOp copy = copies.lookup(name);
        if (!copy)
          return name;
        fixed.insert(copy);
        return SymbolRefAttr::get(copy);
      });
      replacer.replaceElementsIn(op);
    });
  }
}

/// Inlining lets a callee's buffers alias each other in any way.
void Group::inlineCalls() {
  for (func::FuncOp function : functions)
    structureControlFlow(function, obstacles);
  Calls calls(symbols);
  for (func::FuncOp function : functions)
    if (function.getBody().hasOneBlock() &&
        hasType(function, llvm::IsaPred<BaseMemRefType>))
      calls.inlineCalls(function.front());
  SetVector<Operation *> reached =
      findReached(symbols, functions.front().getOperation());
  llvm::erase_if(functions, [&](func::FuncOp function) {
    if (reached.contains(function))
      return false;
    fixed.erase(function);
    symbols.erase(function);
    return true;
  });
}

void Group::findGlobals() {
  DenseSet<Operation *> kept;
  bool callsOut = false;
  auto forEachUse = [&](Operation *function, auto visit) {
    function->walk([&](memref::GetGlobalOp use) {
      visit(use, symbols.lookup<memref::GlobalOp>(use.getName()));
    });
  };
  for (func::FuncOp function : functions) {
    function.walk([&](CallOpInterface call) {
      auto name = dyn_cast<SymbolRefAttr>(call.getCallableForCallee());
      callsOut |=
          !name || !llvm::is_contained(functions,
                                       symbols.lookup(name.getLeafReference()));
    });
    forEachUse(function, [&](memref::GetGlobalOp use, memref::GlobalOp global) {
      if (global.getConstantInitValue())
        return;
      globals.insert(global);
      if (std::optional<Obstacle> escape = BufferUses(use).escape) {
        obstacles.push_back(*escape);
        kept.insert(global);
      }
    });
  }
  for (Operation *function : fixed)
    for (Operation *reached : findReached(symbols, function))
      forEachUse(reached, [&](memref::GetGlobalOp, memref::GlobalOp global) {
        kept.insert(global);
      });
  globals.remove_if([&](memref::GlobalOp global) {
    bool isShared = callsOut && global.isPublic() && !global.getConstant();
    if (isShared)
      obstacles.push_back(
          {global.getLoc(),
           "this global is public, so an external function may use it"});
    return isShared || kept.contains(global) ||
           getRaisedType(global.getType()) == global.getType();
  });
}

/// Whether result `position` of `function` is a buffer that its caller has no
/// other name for, and that no other result has.
static bool returnsNewBuffer(func::FuncOp function, unsigned position) {
  if (!function.getBody().hasOneBlock())
    return false;
  auto findSources = [](Value returned) {
    SetVector<Value> bases;
    bases.insert(getBase(returned));
    for (size_t i = 0; i < bases.size(); ++i)
      if (std::optional<Channel> channel = findChannel(bases[i]))
        for (OpOperand *input : channel->inputs)
          bases.insert(getBase(input->get()));
    return bases;
  };
  Operation &exit = function.front().back();
  SetVector<Value> own = findSources(exit.getOperand(position));
  for (OpOperand &other : exit.getOpOperands())
    if (other.getOperandNumber() != position &&
        isa<MemRefType>(other.get().getType()) &&
        llvm::any_of(findSources(other.get()),
                     [&](Value base) { return own.contains(base); }))
      return false;
  return llvm::all_of(own, [&](Value base) {
    Operation *op = base.getDefiningOp();
    auto call = dyn_cast_or_null<func::CallOp>(op);
    return findChannel(base) ||
           (call && call.getCallee() == function.getName()) ||
           isa_and_present<bufferization::CloneOp, bufferization::ToBufferOp,
                           memref::AllocOp>(op);
  });
}

void Group::planSignature(func::FuncOp function) {
  Signature &signature = signatures[function];
  signature.function = function;
  signature.inputs.assign(function.getArgumentTypes().begin(),
                          function.getArgumentTypes().end());
  signature.results.assign(function.getResultTypes().begin(),
                           function.getResultTypes().end());
  if (fixed.contains(function))
    return;
  for (auto [position, type] : llvm::enumerate(signature.inputs)) {
    if (isa<BaseMemRefType>(type)) {
      BufferUses uses(function.getArgument(position));
      if (uses.escape) {
        obstacles.push_back(*uses.escape);
        continue;
      }
      if (uses.isWritten)
        signature.written.push_back(position);
    }
    type = getRaisedType(type);
  }
  // A buffer that is returned by value must not be one that the caller knows.
  for (auto [position, type] : llvm::enumerate(signature.results))
    if (!isa<MemRefType>(type) || returnsNewBuffer(function, position))
      type = getRaisedType(type);

  DenseMap<Operation *, bool> isWritten;
  for (Operation *reached : findReached(symbols, function.getOperation()))
    reached->walk([&](memref::GetGlobalOp use) {
      isWritten[symbols.lookup(use.getName())] |= BufferUses(use).isWritten;
    });
  for (memref::GlobalOp global : globals) {
    if (!isWritten.contains(global))
      continue;
    if (isWritten[global])
      signature.written.push_back(signature.inputs.size());
    signature.globals.push_back(global);
    signature.inputs.push_back(getRaisedType(global.getType()));
  }
}

void Group::raiseCall(func::CallOp call) {
  auto found = signatures.find(symbols.lookup(call.getCallee()));
  if (found == signatures.end())
    return;
  ImplicitLocOpBuilder b(call.getLoc(), call);
  Border border(b, found->second, call.getOperands());
  auto raised =
      func::CallOp::create(b, found->second.function, border.getArguments());
  raised.setNoInline(call.getNoInline());
  call.replaceAllUsesWith(
      border.finish(raised.getResults(), call.getResultTypes()));
  call.erase();
}

RaisedFunction Group::raise() {
  inlineCalls();
  findGlobals();
  for (func::FuncOp function : functions)
    planSignature(function);

  // The buffer that stands for each global in each function.
  DenseMap<std::pair<Operation *, Attribute>, Value> standIns;
  for (func::FuncOp function : functions) {
    Signature &signature = signatures[function];
    for (memref::GlobalOp global : signature.globals)
      function.getBody().addArgument(global.getType(), global.getLoc());
    size_t first = function.getNumArguments();
    SmallVector<Value> buffers = retypeSignature(
        function, signature.inputs, signature.results, signature.written);
    for (auto [global, buffer] : llvm::zip_equal(
             signature.globals, ArrayRef(buffers).drop_front(first)))
      standIns[{function, global.getNameAttr()}] = buffer;
  }
  for (func::FuncOp function : functions) {
    function.walk([&](func::CallOp call) { raiseCall(call); });
    function.walk([&](memref::GetGlobalOp use) {
      if (Value buffer =
              standIns.lookup({function, use.getNameAttr().getAttr()})) {
        use.replaceAllUsesWith(buffer);
        use.erase();
      }
    });
    raiseTosa(function);
    // These two change types, which a signature that is kept would have too.
    if (llvm::all_of(llvm::concat<const Type>(function.getArgumentTypes(),
                                              function.getResultTypes()),
                     [](Type type) {
                       return isa<MemRefType>(type) ||
                              getRaisedType(type) == type;
                     })) {
      raiseVectors(function, obstacles);
      raiseEncodings(function);
    }
    raiseBuffers(function, obstacles);
    eraseDeadOps(function);
  }
  RaisedFunction root = signatures[functions.front()];
  root.obstacles = obstacles;
  return root;
}

RaisedFunction autodiff::raiseFunction(SymbolTable &symbols,
                                       FunctionOpInterface function) {
  return Group(symbols, function).raise();
}
