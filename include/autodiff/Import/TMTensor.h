//===- TMTensor.h - Stand-ins for torch-mlir's tm_tensor ops --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IMPORT_TMTENSOR_H
#define AUTODIFF_IMPORT_TMTENSOR_H

#include "autodiff/Differentiation/Interfaces.h"
#include "autodiff/IR/Dialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "autodiff/Import/TMTensorDialect.h.inc"

#define GET_OP_CLASSES
#include "autodiff/Import/TMTensor.h.inc"

#endif // AUTODIFF_IMPORT_TMTENSOR_H
