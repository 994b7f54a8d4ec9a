//===- Requests.h - Ops that name a function --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_IR_REQUESTS_H
#define AUTODIFF_LIB_IR_REQUESTS_H

#include "OpSupport.h"

namespace mlir::autodiff::requests {

void buildRequest(OperationState &state, FunctionOpInterface callee,
                  ValueRange inputs, ArrayRef<int64_t> wrt, bool strongZero);
void buildVmap(OperationState &state, FunctionOpInterface callee,
               ValueRange inputs, ArrayRef<int64_t> over);

ParseResult parseCalleeOp(OpAsmParser &parser, OperationState &state,
                          ArrayRef<Argument> attributes);
void printCalleeOp(OpAsmPrinter &printer, Operation *op,
                   ArrayRef<Argument> attributes);
LogicalResult verifyCalleeOp(Operation *op, SymbolTableCollection &symbols);

} // namespace mlir::autodiff::requests

#endif // AUTODIFF_LIB_IR_REQUESTS_H
