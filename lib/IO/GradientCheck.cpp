//===- GradientCheck.cpp - Gradients against finite differences -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The check compares directional derivatives, or slopes, from central
// differences with those from the gradient. A small argument has one direction
// for each element. A large one has a sample of elements, and some directions
// that move all elements at once. Those detect any wrong element, and their
// effect exceeds rounding error where that of one element among millions would
// not.
//
// No step size suits every function, so a slope that disagrees at the usual
// step is measured again at a geometric series of steps, the ladder. The
// difference between neighbouring steps estimates the error of each, and the
// most accurate one decides.
//
// Rounding may hide the change in a result, as in a saturated `tanh`. If some
// other step changes that result, its rounding counts toward the error. If no
// step does, the direction is checked again without that result, so that a
// large result cannot excuse the wrong gradient of a small one.
//
//===----------------------------------------------------------------------===//

#include "autodiff/IO/GradientCheck.h"

#include "autodiff/Support/Errors.h"
#include "llvm/ADT/BitVector.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::Expected;

/// An argument with at most this many elements has each checked alone.
static constexpr int64_t mostElements = 64;
static constexpr int sampledElements = 6, randomDirections = 4;
/// The ratio of neighbouring steps.
static constexpr double stepRatio = 4;
/// A slope confirms a gradient only if its relative error is at most this.
static constexpr double confirmingError = 0.1;

namespace {
using Complex = std::complex<double>;

struct Direction {
  std::string name;
  std::vector<std::pair<int64_t, Complex>> components = {};
};

/// For each result, the elements that some step along a direction has changed.
using Influence = std::vector<llvm::BitVector>;

/// Slopes along one direction, at one step.
struct Sample {
  /// The slope by central differences, and the slope that the gradient gives.
  double numeric, analytic;
  /// The error in `numeric` that the rounding of the results may cause.
  double noise;
  /// Half the gap between the slopes on either side of the point.
  double asymmetry;
  double step;
  /// Whether no result changed at all.
  bool isFlat;

  double gap() const { return std::abs(numeric - analytic); }
};

struct Comparison {
  GradientVerdict::Outcome outcome;
  Sample sample;
  /// The longest step that stayed in the function's domain.
  double longestStep = 0;
};

/// Computes the gradients of the sum of `weights` times the leading results. A
/// loss always has the weight 1.
using Differentiate =
    function_ref<Expected<std::vector<Array>>(ArrayRef<Array> weights)>;

/// Checks the gradient of the sum of `weights` times the leading results.
class Checker {
public:
  Checker(const CallContext &context, const CompiledFunction &function,
          ArrayRef<Array> arguments, ArrayRef<Array> weights,
          ArrayRef<Array> results, Differentiate differentiate);

  /// `gradient` is at `position` among those that `differentiate` gives.
  Expected<GradientVerdict> check(int64_t argument, const Array &gradient,
                                  size_t position);

private:
  /// The argument being checked, a copy of it to perturb, and its gradient.
  struct Subject {
    const Array &original;
    Array &moved;
    const Array &gradient;
    size_t position;
  };

  std::vector<Direction> chooseDirections(const Subject &subject);
  std::optional<Sample> sample(const Subject &subject,
                               const Direction &direction, double step,
                               Influence &influence);
  Comparison compare(const Subject &subject, const Direction &direction,
                     Influence &influence);
  /// Compares again without the results outside `influence`, if their rounding
  /// could explain the disagreement in `comparison`.
  Expected<GradientVerdict::Outcome>
  compareVisible(const Subject &subject, const Direction &direction,
                 const Comparison &comparison, Influence &influence);

  const CallContext &context;
  const CompiledFunction &function;
  std::vector<Array> arguments;
  ArrayRef<Array> weights, results;
  Differentiate differentiate;
  /// The largest magnitude among the results that have weights.
  double largestResult = 0;
  /// The machine epsilon of the least precise type in the signature.
  double epsilon = 0;
  std::mt19937_64 random;
};
} // namespace

static double getEpsilon(AutodiffElementType type) {
  switch (type) {
  case AutodiffBF16:
    return 0x1p-7;
  case AutodiffF16:
    return 0x1p-10;
  case AutodiffF32:
  case AutodiffComplexF32:
    return 0x1p-23;
  default:
    return 0x1p-52;
  }
}

static Complex at(const Array &array, int64_t position) {
  return Complex(array.get(position));
}

/// The inner product under which a complex gradient is dL/dRe + i dL/dIm.
static double inner(Complex a, Complex b) {
  return a.real() * b.real() + a.imag() * b.imag();
}

/// Draws a number whose real and imaginary parts each have a random sign and a
/// magnitude from 1/2 to 3/2.
static Complex draw(std::mt19937_64 &random, AutodiffElementType type) {
  auto part = [&] {
    uint64_t bits = random();
    return (bits & 1 ? 1 : -1) * (0.5 + 0x1p-53 * (bits >> 11));
  };
  return {part(), isComplex(type) ? part() : 0};
}

Checker::Checker(const CallContext &context, const CompiledFunction &function,
                 ArrayRef<Array> arguments, ArrayRef<Array> weights,
                 ArrayRef<Array> results, Differentiate differentiate)
    : context(context), function(function), arguments(arguments),
      weights(weights), results(results), differentiate(differentiate) {
  for (const Array &result : results.take_front(weights.size()))
    for (int64_t i = 0, end = result.size(); i < end; ++i)
      largestResult = std::max(largestResult, std::abs(at(result, i)));
  for (const Array &array : llvm::concat<const Array>(arguments, weights))
    epsilon = std::max(epsilon, getEpsilon(array.getElementType()));
}

std::vector<Direction> Checker::chooseDirections(const Subject &subject) {
  const Array &gradient = subject.gradient;
  AutodiffElementType type = gradient.getElementType();
  int64_t size = gradient.size();
  std::vector<Direction> directions;
  auto addElement = [&](int64_t position) {
    std::string name = "at " + gradient.formatPosition(position);
    if (!isComplex(type))
      return directions.push_back({name, {{position, 1}}});
    directions.push_back({"in the real part " + name, {{position, 1}}});
    directions.push_back(
        {"in the imaginary part " + name, {{position, Complex(0, 1)}}});
  };
  auto addWhole = [&](StringRef name,
                      function_ref<Complex(int64_t)> component) {
    Direction &direction = directions.emplace_back(Direction{name.str()});
    for (int64_t position = 0; position < size; ++position)
      direction.components.emplace_back(position, component(position));
  };

  if (size <= mostElements) {
    for (int64_t position = 0; position < size; ++position)
      addElement(position);
    return directions;
  }
  addElement(0);
  addElement(size - 1);
  for (int i = 0; i < sampledElements; ++i)
    addElement(random() % size);
  addWhole("along the signs of the gradient", [&](int64_t position) {
    Complex element = at(gradient, position);
    return element == 0.0 ? element : element / std::abs(element);
  });
  for (int i = 0; i < randomDirections; ++i)
    addWhole("along a random direction",
             [&](int64_t) { return draw(random, type); });
  return directions;
}

/// Measures the slopes at one step. Returns nothing if the step is lost in
/// rounding or leaves the function's domain.
std::optional<Sample> Checker::sample(const Subject &subject,
                                      const Direction &direction, double step,
                                      Influence &influence) {
  Sample sample{};
  sample.step = step;
  sample.isFlat = true;
  double change[2] = {}, squares = 0;
  for (int side : {0, 1}) {
    double sign = side ? 1 : -1;
    bool moves = false;
    for (auto [position, component] : direction.components) {
      Complex start = at(subject.original, position);
      if (!std::isfinite(std::abs(start)))
        continue;
      subject.moved.set(position, start + sign * step * component);
      // The analytic slope uses the step that was actually taken after
      // rounding.
      Complex taken = at(subject.moved, position) - start;
      sample.analytic += sign * inner(at(subject.gradient, position), taken);
      moves |= taken != 0.0;
    }
    auto moved = llvm::expectedToOptional(function.call(context, arguments));
    for (auto [position, component] : direction.components)
      subject.moved.set(position, subject.original.get(position));
    if (!moves || !moved)
      return std::nullopt;

    llvm::erase_if(*moved, [](const Array &result) {
      return isInteger(result.getElementType());
    });
    for (auto [weight, before, after, changes] :
         llvm::zip(weights, results, *moved, influence)) {
      if (after.getShape() != before.getShape())
        return std::nullopt;
      for (int64_t i = 0, end = weight.size(); i < end; ++i) {
        Complex from = at(before, i), to = at(after, i);
        if (from != to) {
          change[side] += inner(at(weight, i), to - from);
          changes.set(i);
          sample.isFlat = false;
        }
        if (changes[i] || end == 1)
          squares += std::norm(to);
      }
    }
  }
  sample.numeric = (change[1] - change[0]) / (2 * step);
  sample.analytic /= 2 * step;
  sample.asymmetry = std::abs(change[1] + change[0]) / (2 * step);
  sample.noise = epsilon * std::sqrt(squares) / step;
  if (!std::isfinite(sample.numeric + sample.noise))
    return std::nullopt;
  return sample;
}

Comparison Checker::compare(const Subject &subject, const Direction &direction,
                            Influence &influence) {
  double tolerance = std::min(10 * std::sqrt(epsilon), 0.05);
  auto agrees = [&](const Sample &sample) {
    return sample.gap() <= tolerance * std::abs(sample.numeric);
  };

  double squares = 0;
  for (auto [position, component] : direction.components)
    if (double square = std::norm(at(subject.original, position));
        std::isfinite(square))
      squares += square;
  double scale =
      squares > 0 ? std::sqrt(squares / direction.components.size()) : 1;
  std::optional<Sample> usual =
      sample(subject, direction, std::cbrt(epsilon) * scale, influence);
  // A small step may change nothing, and so agree with a false zero.
  if (usual && usual->numeric != 0 && agrees(*usual))
    return {GradientVerdict::Agrees, *usual};

  std::vector<Sample> ladder;
  double last = std::pow(epsilon, 0.75) * std::min(scale, 1.0);
  for (double step = std::max(scale, 1.0) / 2; step > last / stepRatio;
       step /= stepRatio) {
    std::optional<Sample> next = sample(subject, direction, step, influence);
    if (next && next->numeric != 0 && agrees(*next))
      return {GradientVerdict::Agrees, *next};
    if (next)
      ladder.push_back(*next);
  }
  if (ladder.size() < 2)
    return {GradientVerdict::Unresolved, {}};

  auto getDrift = [&](size_t i) {
    return std::abs((ladder[i].numeric - ladder[i].analytic) -
                    (ladder[i + 1].numeric - ladder[i + 1].analytic));
  };
  size_t best = 0;
  double least = std::numeric_limits<double>::infinity();
  for (size_t i = 0; i + 1 < ladder.size(); ++i) {
    double error = getDrift(i) + ladder[i].noise;
    // Stop after an accurate step. At shorter ones, rounding inside the
    // function can make a wrong slope look converged.
    if (error > least && least < 0.01 * std::abs(ladder[best].numeric))
      break;
    if (error < least)
      std::tie(best, least) = std::pair(i, error);
  }
  const Sample &chosen = ladder[best];
  // Two steps may agree by chance. The shorter steps reveal the rounding error
  // inside the function, which can exceed that of its result, as in
  // `1 - tanh(x)`.
  for (size_t i = best + 1; i + 1 < ladder.size(); ++i) {
    // The smallest visible change may be a single unit of that rounding.
    double step = ladder[ladder[i + 1].isFlat ? i : i + 1].step;
    least = std::max(least, getDrift(i) * step / chosen.step);
  }
  // A smooth function's asymmetry shrinks with the step. At a kink it does not,
  // and any slope between the two one-sided slopes is right.
  bool kink = ladder[best + 1].asymmetry > 0.7 * chosen.asymmetry;
  if (chosen.gap() > 2 * least + (kink ? 1.05 * chosen.asymmetry : 0)) {
    // Rounding may have cancelled the truncation error between two steps. The
    // next longer step reveals that error, which shrinks as the square of the
    // step.
    if (best > 0 &&
        chosen.gap() <= 2 * getDrift(best - 1) / (stepRatio * stepRatio))
      return {GradientVerdict::Unresolved, chosen};
    // Rounding inside the function may also hide every change.
    bool isRoundedAway =
        chosen.isFlat &&
        std::abs(chosen.analytic) *
                llvm::find_if(ladder, std::mem_fn(&Sample::isFlat))->step <=
            epsilon;
    if (!isRoundedAway)
      return {GradientVerdict::Differs, chosen, ladder.front().step};
    least = std::abs(chosen.analytic);
  }
  bool isZero = chosen.analytic == 0 ||
                (chosen.isFlat && std::abs(chosen.analytic) <=
                                      epsilon * std::min(largestResult, 1.0));
  bool confirms =
      isZero || least <= confirmingError * std::abs(chosen.analytic);
  return {confirms ? GradientVerdict::Agrees : GradientVerdict::Unresolved,
          chosen};
}

Expected<GradientVerdict::Outcome>
Checker::compareVisible(const Subject &subject, const Direction &direction,
                        const Comparison &comparison, Influence &influence) {
  std::vector<Array> masked;
  double hidden = 0;
  for (auto [weight, result, changes] :
       llvm::zip(weights, results, influence)) {
    Expected<Array> copy = weight.clone();
    if (!copy)
      return copy.takeError();
    for (int64_t i = 0, end = weight.size(); i < end; ++i) {
      if (changes[i])
        continue;
      hidden = std::max(hidden, std::abs(at(weight, i) * at(result, i)));
      copy->set(i, 0);
    }
    masked.push_back(*copy);
  }
  if (comparison.sample.gap() * comparison.longestStep > 2 * epsilon * hidden)
    return GradientVerdict::Differs;

  Expected<std::vector<Array>> gradients = differentiate(masked);
  if (!gradients)
    return gradients.takeError();
  Subject without{subject.original, subject.moved,
                  (*gradients)[subject.position], subject.position};
  return compare(without, direction, influence).outcome;
}

Expected<GradientVerdict>
Checker::check(int64_t argument, const Array &gradient, size_t position) {
  auto verdict = [&](GradientVerdict::Outcome outcome, std::string detail) {
    return GradientVerdict{argument, outcome, std::move(detail)};
  };
  Array original = arguments[argument];
  if (gradient.getShape() != original.getShape())
    return verdict(GradientVerdict::Differs,
                   "it is a " + gradient.getType().str());
  for (int64_t i = 0, end = gradient.size(); i < end; ++i)
    if (!std::isfinite(std::abs(gradient.get(i))))
      return verdict(GradientVerdict::Differs,
                     llvm::formatv("at {0} it is {1}",
                                   gradient.formatPosition(i),
                                   formatNumber(gradient.get(i),
                                                gradient.getElementType())));

  Expected<Array> moved = original.clone();
  if (!moved)
    return moved.takeError();
  arguments[argument] = *moved;
  Subject subject{original, *moved, gradient, position};
  std::vector<Direction> directions = chooseDirections(subject);
  size_t confirmed = 0;
  for (const Direction &direction : directions) {
    Influence influence;
    for (const Array &weight : weights)
      influence.emplace_back(weight.size());
    Comparison comparison = compare(subject, direction, influence);
    Expected<GradientVerdict::Outcome> outcome =
        comparison.outcome == GradientVerdict::Differs
            ? compareVisible(subject, direction, comparison, influence)
            : comparison.outcome;
    if (!outcome)
      return outcome.takeError();
    confirmed += *outcome == GradientVerdict::Agrees;
    if (*outcome == GradientVerdict::Differs)
      return verdict(GradientVerdict::Differs,
                     llvm::formatv("{0} it gives {1:e6}, and they give {2:e6}",
                                   direction.name, comparison.sample.analytic,
                                   comparison.sample.numeric));
  }
  return verdict(confirmed > 0 || directions.empty()
                     ? GradientVerdict::Agrees
                     : GradientVerdict::Unresolved,
                 llvm::formatv("{0} of {1} directions confirmed", confirmed,
                               directions.size()));
}

Expected<std::vector<GradientVerdict>>
autodiff::checkGradient(const CallContext &context,
                        const CompiledFunction &function,
                        const CompiledFunction &derivative,
                        ArrayRef<int64_t> wrt, ArrayRef<Array> arguments) {
  Expected<std::vector<Array>> results = function.call(context, arguments);
  if (!results)
    return results.takeError();
  size_t numResults = results->size();
  llvm::erase_if(*results, [](const Array &result) {
    return isInteger(result.getElementType());
  });
  bool takesCotangents =
      derivative.signature.arguments.size() > arguments.size();

  std::mt19937_64 random(1);
  std::vector<Array> weights;
  for (const Array &result :
       ArrayRef(*results).take_front(takesCotangents ? numResults : 1)) {
    AutodiffElementType type = result.getElementType();
    Expected<Array> weight = Array::allocate(type, result.getShape());
    if (!weight)
      return weight.takeError();
    for (int64_t i = 0, end = result.size(); i < end; ++i) {
      if (!std::isfinite(std::abs(result.get(i))))
        return makeError("the gradient cannot be checked where a result is {0}",
                         formatNumber(result.get(i), type));
      weight->set(i, takesCotangents ? draw(random, type) : 1);
    }
    weights.push_back(*weight);
  }

  auto differentiate =
      [&](ArrayRef<Array> cotangents) -> Expected<std::vector<Array>> {
    std::vector<Array> operands(arguments);
    if (takesCotangents)
      llvm::append_range(operands, cotangents);
    Expected<std::vector<Array>> outputs = derivative.call(context, operands);
    if (outputs)
      outputs->erase(outputs->begin(), outputs->begin() + numResults);
    return outputs;
  };
  Expected<std::vector<Array>> gradients = differentiate(weights);
  if (!gradients)
    return gradients.takeError();

  Checker checker(context, function, arguments, weights, *results,
                  differentiate);
  std::vector<GradientVerdict> verdicts;
  for (auto [position, argument, gradient] : llvm::enumerate(wrt, *gradients)) {
    Expected<GradientVerdict> verdict =
        checker.check(argument, gradient, position);
    if (!verdict)
      return verdict.takeError();
    verdicts.push_back(std::move(*verdict));
  }
  return verdicts;
}
