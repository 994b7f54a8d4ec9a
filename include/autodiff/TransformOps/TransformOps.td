//===- TransformOps.td - Requests in transforms ------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMOPS_TRANSFORMOPS_TD
#define AUTODIFF_TRANSFORMOPS_TRANSFORMOPS_TD

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class AddRequestOp<string request, string mode>
    : Op<Transform_Dialect, "autodiff." # request, [
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
        DeclareOpInterfaceMethods<TransformOpInterface>]> {
  let summary = "Adds the `" # request # "` of each function";
  let description = [{
    For each function of `target`, this op adds a function that holds the request,
    and returns the new functions. `wrt` and `strong_zero` are those of the
    request, and `wrt` has the default of `--autodiff-reverse`. That pass, which
    `transform.apply_registered_pass` can run, then expands the requests.

    The op reads its operand. It fails silenceably if a target is no function, and
    definitely if a request is invalid.
  }];
  let arguments = (ins TransformHandleTypeInterface:$target,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$wrt,
                       UnitAttr:$strong_zero);
  let results = (outs TransformHandleTypeInterface:$derivative);
  let assemblyFormat = [{
    $target (`wrt` `=` $wrt^)? (`strong_zero` $strong_zero^)? attr-dict
    `:` functional-type(operands, results)
  }];
  let extraClassDefinition = [{
    DiagnosedSilenceableFailure $cppClass::apply(
        TransformRewriter &, TransformResults &results, TransformState &state) {
      return addRequests(*this, autodiff::DerivativeMode::}] # mode # [{, results, state);
    }
    void $cppClass::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
      onlyReadsHandle(getTargetMutable(), effects);
      producesHandle((*this)->getOpResults(), effects);
      modifiesPayload(effects);
    }
  }];
}

def AutodiffGradOp : AddRequestOp<"grad", "Grad">;
def AutodiffVjpOp : AddRequestOp<"vjp", "Vjp">;
def AutodiffJvpOp : AddRequestOp<"jvp", "Jvp">;

#endif // AUTODIFF_TRANSFORMOPS_TRANSFORMOPS_TD
