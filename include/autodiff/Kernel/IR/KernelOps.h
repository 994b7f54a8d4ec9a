//===- KernelOps.h - The ad_kernel dialect ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_IR_KERNELOPS_H
#define AUTODIFF_KERNEL_IR_KERNELOPS_H

#include "autodiff/Support/Interfaces.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "autodiff/Kernel/IR/KernelDialect.h.inc"

#define GET_OP_CLASSES
#include "autodiff/Kernel/IR/KernelOps.h.inc"

#endif // AUTODIFF_KERNEL_IR_KERNELOPS_H
