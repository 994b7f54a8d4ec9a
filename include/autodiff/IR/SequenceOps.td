//===- SequenceOps.td - Ops on sequences -------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_SEQUENCEOPS_TD
#define AUTODIFF_IR_SEQUENCEOPS_TD

include "autodiff/IR/Base.td"

def Autodiff_Sequence : Autodiff_Operand<"sequence">;
def Autodiff_Position : Autodiff_Operand<"index">;

class Autodiff_SequenceOp<string mnemonic, string text, dag operands,
                          string derivative = "None.", list<Trait> traits = []>
    : Autodiff_Op<mnemonic, traits> {
  let summary = text;
  let gradient = derivative;
  let arguments = operands;
}

// These work on the list of items, where that is known.
let hasCanonicalizeMethod = 1 in {
  def Autodiff_SeqLenOp : Autodiff_SequenceOp<"seq_len", "`len(s)`",
      (ins Autodiff_Sequence:$s)>;
  def Autodiff_SeqGetOp : Autodiff_SequenceOp<"seq_get", "`s[i]`",
      (ins Autodiff_Sequence:$s, Autodiff_Position:$i), "`dout` in that item.">;
  def Autodiff_SeqSetOp : Autodiff_SequenceOp<"seq_set", "`s` with `item` in the place of `s[i]`",
      (ins Autodiff_Sequence:$s, Autodiff_Position:$i, Autodiff_Tensor:$item),
      "Each item's own.">;
  def Autodiff_SeqAppendOp : Autodiff_SequenceOp<"seq_append", "`s + [item]`",
      (ins Autodiff_Sequence:$s, Autodiff_Tensor:$item), "Each item's own.">;
  def Autodiff_SeqInsertOp : Autodiff_SequenceOp<"seq_insert", "`s[:i] + [item] + s[i:]`",
      (ins Autodiff_Sequence:$s, Autodiff_Position:$i, Autodiff_Tensor:$item),
      "Each item's own.", [Composite]>;
  def Autodiff_SeqConcatOp : Autodiff_SequenceOp<"seq_concat", "`s + t`",
      (ins Autodiff_Sequence:$s, Autodiff_Sequence:$t), "Each item's own.">;
  def Autodiff_SeqRepeatOp : Autodiff_SequenceOp<"seq_repeat", "`s * count`",
      (ins Autodiff_Sequence:$s, Autodiff_Position:$count), "The sum over the copies.",
      [Composite]>;
  def Autodiff_SeqSliceOp : Autodiff_SequenceOp<"seq_slice", "`s[start:stop:step]`",
      (ins Autodiff_Sequence:$s, Autodiff_Position:$start, Autodiff_Position:$stop,
           Autodiff_Position:$step), "`dout` in the items taken.">;
  def Autodiff_SeqToTensorOp : Autodiff_SequenceOp<"seq_to_tensor",
      "The items along a new first axis", (ins Autodiff_Sequence:$s), "`tensor_to_seq(dout)`.">;
}

def Autodiff_TensorToSeqOp : Autodiff_SequenceOp<"tensor_to_seq",
    "The slices along the first axis", (ins Autodiff_Tensor:$x), "`seq_to_tensor(dout)`.">;
def Autodiff_SeqMakeOp : Autodiff_SequenceOp<"seq_make", "`[items, ...]`",
    (ins Autodiff_Tensors:$items), "Each item's own."> {
  let details = "An empty one is written `seq_make -> !autodiff.seq<TYPE>`.";
}

def Autodiff_SeqCountOp : Autodiff_SequenceOp<"seq_count", "How many items equal `item`",
    (ins Autodiff_Sequence:$s, Autodiff_Tensor:$item), "None.", [Composite]>;
def Autodiff_SeqContainsOp : Autodiff_SequenceOp<"seq_contains", "`item in s`",
    (ins Autodiff_Sequence:$s, Autodiff_Tensor:$item), "None.", [Composite]>;
def Autodiff_SeqIndexOp : Autodiff_SequenceOp<"seq_index",
    "`s.index(item, start, stop)`, which is an error if there is none",
    (ins Autodiff_Sequence:$s, Autodiff_Tensor:$item, Autodiff_Position:$start,
         Autodiff_Position:$stop), "None.", [Composite]>;

class Autodiff_SeqCompareOp<string mnemonic, string symbol, string elements = "Ordered">
    : Autodiff_SequenceOp<mnemonic, "`s " # symbol # " t`",
          (ins Autodiff_Sequence:$s, Autodiff_Sequence:$t), "None.", [Composite]> {
  let elementTypes = elements;
  let details = "The first element that differs decides, or else the lengths do.";
  let definitions = [{
    LogicalResult $cppClass::infer(Inference &inference, Adaptor op) {
      return inferComparison(inference, op.getS(), op.getT(), Elements::}] # elements # [{);
    }
  }];
}

def Autodiff_SeqEqOp : Autodiff_SeqCompareOp<"seq_eq", "==", "Any">;
def Autodiff_SeqLtOp : Autodiff_SeqCompareOp<"seq_lt", "<">;
def Autodiff_SeqLeOp : Autodiff_SeqCompareOp<"seq_le", "<=">;
def Autodiff_SeqGtOp : Autodiff_SeqCompareOp<"seq_gt", ">">;
def Autodiff_SeqGeOp : Autodiff_SeqCompareOp<"seq_ge", ">=">;

class Autodiff_SeqReduceOp<string mnemonic, string elements, string text, string derivative>
    : Autodiff_SequenceOp<mnemonic, text # ", element by element",
          (ins Autodiff_Sequence:$s), derivative, [Composite]> {
  let elementTypes = elements;
  let definitions = [{
    LogicalResult $cppClass::infer(Inference &inference, Adaptor op) {
      return yieldItem(inference, op.getS(), Elements::}] # elements # [{);
    }
  }];
}

def Autodiff_SeqMinOp : Autodiff_SeqReduceOp<"seq_min", "Ordered",
    "The least of one or more items", "`dout` in the first that is least.">;
def Autodiff_SeqMaxOp : Autodiff_SeqReduceOp<"seq_max", "Ordered",
    "The largest of one or more items", "`dout` in the first that is largest.">;
def Autodiff_SeqProdOp : Autodiff_SeqReduceOp<"seq_prod", "Number",
    "The product of the items", "That of `reduce_prod`.">;

#endif // AUTODIFF_IR_SEQUENCEOPS_TD
