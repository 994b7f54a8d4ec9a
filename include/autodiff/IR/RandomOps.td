//===- RandomOps.td - Random numbers -----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_RANDOMOPS_TD
#define AUTODIFF_IR_RANDOMOPS_TD

include "autodiff/IR/Base.td"

class Autodiff_RandomOp<string mnemonic, string text> : Autodiff_Op<mnemonic> {
  let summary = text;
  let elementTypes = "";
  let details = [{
    The result holds floats. `key` is one `i64`. An element depends only on the
    key and on its row-major position, through the Philox-4x32-10 generator.
  }];
  let arguments = (ins Autodiff_Shape:$shape, Autodiff_Value:$key);
  let takesElementType = 1;
  let definitions = [{
    LogicalResult $cppClass::infer(Inference &inference, Adaptor op) {
      return inferRandom(inference, op.getShape(), op.getKey());
    }
  }];
}

def Autodiff_RandomUniformOp : Autodiff_RandomOp<"random_uniform",
    "Numbers drawn evenly from [0, 1)">;

def Autodiff_RandomNormalOp : Autodiff_RandomOp<"random_normal",
    "Numbers drawn from the standard normal distribution">;

def Autodiff_BernoulliOp : Autodiff_Op<"bernoulli", [Composite]> {
  let summary = "1 with probability `p`, and otherwise 0";
  let elementTypes = "Float";
  let details = "It compares `p` with `random_uniform` of `key`.";
  let arguments = (ins Autodiff_Tensor:$p, Autodiff_Value:$key);
}

#endif // AUTODIFF_IR_RANDOMOPS_TD
