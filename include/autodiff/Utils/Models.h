//===- Models.h - External models from lambdas ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_UTILS_MODELS_H
#define AUTODIFF_UTILS_MODELS_H

#include "mlir/IR/Operation.h"

namespace mlir::autodiff {
namespace detail {

/// Calls the lambda `Fn` on `op`, cast to the type of its first parameter.
template <typename Fn, typename Arg>
auto callOn(Operation *op, Arg &arg) {
  using OpT = typename llvm::function_traits<Fn>::template arg_t<0>;
  if constexpr (std::is_pointer_v<OpT>)
    return Fn()(op, arg);
  else
    return Fn()(cast<OpT>(op), arg);
}

template <typename Model, typename... Ops>
void attach(MLIRContext &context) {
  (RegisteredOperationName::lookup(TypeID::get<Ops>(), &context)
       ->template attachInterface<Model>(),
   ...);
}

} // namespace detail

/// Wraps a function in the stateless callable that the `attach` functions take.
template <auto Function>
struct Call;
template <typename Result, typename OpT, typename Arg,
          Result (*Function)(OpT, Arg)>
struct Call<Function> {
  Result operator()(OpT op, Arg arg) const { return Function(op, arg); }
};

} // namespace mlir::autodiff

#endif // AUTODIFF_UTILS_MODELS_H
