//===- Interfaces.td - What an op tells the reverse pass ---*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_DIFFERENTIATION_INTERFACES_TD
#define AUTODIFF_DIFFERENTIATION_INTERFACES_TD

include "mlir/IR/OpBase.td"

def DifferentiableOpInterface : OpInterface<"DifferentiableOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op with a reverse rule. `autodiff/Differentiation/Rule.h` attaches it to
    an existing op from a lambda.
  }];
  let methods = [
    InterfaceMethod<[{
      Adds what the results' cotangents contribute to those of the active
      operands and captured values. It is called only if some result has a
      cotangent, and reports its own error when it fails.
    }], "::llvm::LogicalResult", "backpropagate",
    (ins "::mlir::autodiff::Pullback &":$pullback)>,
    InterfaceMethod<[{
      Calls `depend(from, to)` wherever `to`, a result or an argument of one of
      the op's blocks, has a derivative in `from`, an operand of the op or of a
      terminator of its blocks. By default everything depends on everything.
    }], "void", "getDependencies", (ins "::mlir::autodiff::DependFn":$depend),
    "", [{ ::mlir::autodiff::getAllDependencies($_op, depend); }]>
  ];
}

def DecomposableOpInterface : OpInterface<"DecomposableOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op that is differentiated as the ops that it stands for.
  }];
  let methods = [
    InterfaceMethod<[{
      Replaces the op, before the backward sweep and only if it depends on a
      differentiated argument. The rewriter points at the op. A failure must
      change nothing, and leaves the op to its own rule. The replacement is
      decomposed in turn.
    }], "::llvm::LogicalResult", "decompose",
    (ins "::mlir::RewriterBase &":$rewriter)>
  ];
}

def ExtentOpInterface : OpInterface<"ExtentOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op that knows how its results' dynamic extents follow from its operands.
    This is optional: it spares a gradient run-time broadcasts and sums, and
    lets a loop stack its tape. Destination-style ops and ops with the
    `Elementwise` trait need none.
  }];
  let methods = [
    InterfaceMethod<"Records the results' shapes.", "void", "inferExtents",
    (ins "::mlir::autodiff::ExtentAnalysis &":$extents)>
  ];
}

#endif // AUTODIFF_DIFFERENTIATION_INTERFACES_TD
