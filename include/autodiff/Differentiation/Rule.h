//===- Rule.h - Attaching rules to ops --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each function here attaches an external model, made from a lambda that
// captures nothing, to every op that it is given. Call them once the ops'
// dialect is loaded, from a DialectRegistry extension.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_DIFFERENTIATION_RULE_H
#define AUTODIFF_DIFFERENTIATION_RULE_H

#include "autodiff/Analysis/Extents.h"
#include "autodiff/Differentiation/Interfaces.h"
#include "autodiff/Differentiation/Pullback.h"
#include "autodiff/Utils/Models.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::autodiff {

/// The dependencies of an op whose results are differentiable only with respect
/// to the operands at `Positions`. The other operands supply at most a shape or
/// a mask.
template <unsigned... Positions>
inline constexpr auto onlyOperands = [](Operation *op, DependFn depend) {
  for (unsigned position : std::initializer_list<unsigned>{Positions...})
    for (Value result : op->getResults())
      depend(op->getOperand(position), result);
};

inline constexpr auto allOperands = [](Operation *op, DependFn depend) {
  getAllDependencies(op, depend);
};

/// What a forward rule works with. It builds after the op.
struct Pushforward {
  Val operator()(Value value) const { return {builder, value}; }

  ImplicitLocOpBuilder &builder;
  /// The tangent of an operand. It is null if that is known to be zero, which
  /// it is not for all operands.
  function_ref<Value(Value)> getTangent;
};

namespace detail {

template <typename RuleFn, typename DependenciesFn>
struct RuleModel : DifferentiableOpInterface::FallbackModel<
                       RuleModel<RuleFn, DependenciesFn>> {
  LogicalResult backpropagate(Operation *op, Pullback &pullback) const {
    if constexpr (std::is_void_v<decltype(callOn<RuleFn>(op, pullback))>) {
      callOn<RuleFn>(op, pullback);
      return success();
    } else {
      return callOn<RuleFn>(op, pullback);
    }
  }
  void getDependencies(Operation *op, DependFn depend) const {
    callOn<DependenciesFn>(op, depend);
  }
};

template <typename PartialsFn>
struct PartialsModel
    : PartialsOpInterface::FallbackModel<PartialsModel<PartialsFn>> {
  void buildPartials(Operation *op, function_ref<Val(Value)> read,
                     SmallVectorImpl<Partial> &partials) const {
    constexpr size_t numValues = llvm::function_traits<PartialsFn>::num_args;
    auto getValue = [&](unsigned i) {
      return read(i < op->getNumOperands() ? op->getOperand(i)
                                           : op->getResult(0));
    };
    [&]<size_t... I>(std::index_sequence<I...>) {
      partials.append(Partials{PartialsFn()(getValue(I)...)});
    }(std::make_index_sequence<numValues>());
  }
};

/// The reverse rule of an op that has partial derivatives.
struct PartialsRule {
  void operator()(PartialsOpInterface op, Pullback &pullback) const;
};

template <typename Fn>
struct ForwardModel : ForwardOpInterface::FallbackModel<ForwardModel<Fn>> {
  Value buildTangent(Operation *op, Pushforward &pushforward) const {
    return callOn<Fn>(op, pushforward);
  }
};

template <Linear Kind>
struct LinearModel : LinearOpInterface::FallbackModel<LinearModel<Kind>> {
  Linear getLinearity(Operation *) const { return Kind; }
};

template <typename Fn>
struct DecompositionModel
    : DecomposableOpInterface::FallbackModel<DecompositionModel<Fn>> {
  LogicalResult decompose(Operation *op, RewriterBase &rewriter) const {
    return callOn<Fn>(op, rewriter);
  }
};

template <typename Fn>
struct ExtentModel : ExtentOpInterface::FallbackModel<ExtentModel<Fn>> {
  void inferExtents(Operation *op, ExtentAnalysis &extents) const {
    callOn<Fn>(op, extents);
  }
};

} // namespace detail

/// Gives `Ops` a rule, `(OpT op, Pullback &)`, that returns nothing or a
/// `LogicalResult`. `OpT` is the op's class, an interface or `Operation *`.
/// `DependenciesFn` is `(OpT op, DependFn)`.
///
///     attachRule<FlipOp>(context, [](FlipOp op, Pullback &pullback) {
///       Val dout = pullback.getCotangent();
///       pullback.accumulate(op.getInput(), dout.create<FlipOp>(dout));
///     });
template <typename... Ops, typename RuleFn,
          typename DependenciesFn = decltype(allOperands)>
void attachRule(MLIRContext &context, RuleFn, DependenciesFn = {}) {
  detail::attach<detail::RuleModel<RuleFn, DependenciesFn>, Ops...>(context);
}

/// Gives elementwise `Ops` a rule from their partial derivatives. The lambda
/// takes the operands and then, optionally, the result. It returns a `Partial`
/// or `Partials`. It sees 16-bit floats as `f32`.
///
///     attachPartials<CubeOp>(context, [](Val x) { return 3 * square(x); });
template <typename... Ops, typename PartialsFn,
          typename DependenciesFn = decltype(allOperands)>
void attachPartials(MLIRContext &context, PartialsFn,
                    DependenciesFn dependencies = {}) {
  detail::attach<detail::PartialsModel<PartialsFn>, Ops...>(context);
  attachRule<Ops...>(context, detail::PartialsRule(), dependencies);
}

/// States that `Ops`, which have a rule, are linear. Forward mode then applies
/// them to tangents. It transposes the rule of any other op that has no partial
/// derivatives.
template <Linear Kind, typename... Ops>
void attachLinearity(MLIRContext &context) {
  detail::attach<detail::LinearModel<Kind>, Ops...>(context);
}

/// Gives `Ops`, which have a rule, a forward rule too: `(OpT op, Pushforward
/// &)`, which returns the result's tangent. This is only for speed.
template <typename... Ops, typename Fn>
void attachForwardRule(MLIRContext &context, Fn) {
  detail::attach<detail::ForwardModel<Fn>, Ops...>(context);
}

/// States that the derivative of `Ops` is zero. An op whose results are all
/// integers needs no such statement.
template <typename... Ops>
void attachNoGradient(MLIRContext &context) {
  attachRule<Ops...>(context, [](Operation *, Pullback &) {}, onlyOperands<>);
}

/// Implements `DecomposableOpInterface` by `(OpT op, RewriterBase &)`.
template <typename... Ops, typename Fn>
void attachDecomposition(MLIRContext &context, Fn) {
  detail::attach<detail::DecompositionModel<Fn>, Ops...>(context);
}

/// Implements `ExtentOpInterface` by `(OpT op, ExtentAnalysis &)`.
template <typename... Ops, typename Fn>
void attachExtents(MLIRContext &context, Fn) {
  detail::attach<detail::ExtentModel<Fn>, Ops...>(context);
}

} // namespace mlir::autodiff

#endif // AUTODIFF_DIFFERENTIATION_RULE_H
