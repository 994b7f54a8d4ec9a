//===- Window.cpp - Convolutions and pooling as structured ops ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Matrices.h"
#include "autodiff/IR/Windows.h"
#include "autodiff/Support/GenericBuilder.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Adds the padding of `axes` to `images`, or with a `sign` of -1 removes it.
static Val padImages(Val images, ArrayRef<WindowAxis> axes, double fill,
                     int64_t sign = 1) {
  if (llvm::all_of(axes, [](WindowAxis a) { return !a.low && !a.high; }))
    return images;
  SmallVector<int64_t> low = {0, 0}, high = low;
  for (WindowAxis axis : axes) {
    low.push_back(sign * axis.low);
    high.push_back(sign * axis.high);
  }
  return images.create<PadOp>(images, images.constant(fill), low, high);
}

/// Checks that the padded `images` hold a `window`, and returns the number of
/// windows along each spatial axis.
static Sizes countWindows(Val &images, ArrayRef<WindowAxis> axes,
                          ArrayRef<OpFoldResult> window) {
  ImplicitLocOpBuilder &builder = images.getBuilder();
  Sizes extents = extentsOf(images), counts;
  for (auto [axis, size, extent] :
       llvm::zip_equal(axes, window, llvm::drop_begin(extents, 2))) {
    Index taps(builder, size), padded = axis.getSpan(taps).max(extent);
    extent = padded;
    counts.push_back(axis.countWindows(padded, taps));
  }
  images = expectShape(images, extents, "padded images that hold a window");
  return counts;
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

namespace {
/// A convolution relates three tensors: the filters, the *images* that the
/// windows lie in, and the *responses*, which have an element for each window
/// and filter. `conv` computes the responses, and its transpose the images.
class Convolution {
public:
  Convolution(auto op, Definition val)
      : builder(val.builder), axes(getWindowAxes(op)),
        numGroups(op.getGroups()), x(widen(val(op.getX()))),
        filters(widen(val(op.getW()))) {
    checkFilters();
  }
  Val buildResponses();
  Val buildImages();

private:
  void checkFilters();
  Val splitGroups(Val tensor, int64_t axis);
  Val correlate(ArrayRef<OpFoldResult> counts, Val init, bool isTransposed);

  ImplicitLocOpBuilder &builder;
  SmallVector<WindowAxis, 3> axes;
  int64_t numGroups;
  Val x, filters;
  Sizes window;
};
} // namespace

void Convolution::checkFilters() {
  Sizes extents = extentsOf(filters);
  extents[0] = Index(builder, extents[0]).ceilDiv(numGroups) * numGroups;
  for (OpFoldResult &taps : llvm::drop_begin(extents, 2))
    window.push_back(taps = Index(builder, taps).max(1));
  filters = expectShape(filters, extents, "the filters");
}

/// Makes `axis` two, of which the first runs over the groups.
Val Convolution::splitGroups(Val tensor, int64_t axis) {
  if (numGroups == 1)
    return tensor;
  Sizes extents = extentsWith(tensor, axis, extentOf(tensor, axis) / numGroups);
  extents.insert(extents.begin() + axis, builder.getIndexAttr(numGroups));
  return reshape(tensor, extents);
}

/// Adds the products of `x` and the filters to `init`, for `counts` windows.
Val Convolution::correlate(ArrayRef<OpFoldResult> counts, Val init,
                           bool isTransposed) {
  Sizes loops;
  auto addLoop = [&](OpFoldResult extent) {
    loops.push_back(extent);
    return builder.getAffineDimExpr(loops.size() - 1);
  };
  SmallVector<AffineExpr> image = {addLoop(extentOf(x, 0))}, response = image,
                          filter;
  if (numGroups != 1) {
    filter = {addLoop(builder.getIndexAttr(numGroups))};
    image.push_back(filter[0]);
    response.push_back(filter[0]);
  }
  filter.push_back(addLoop(extentOf(filters, 0) / numGroups));
  response.push_back(filter.back());
  for (OpFoldResult count : counts)
    response.push_back(addLoop(count));
  filter.push_back(addLoop(extentOf(filters, 1)));
  image.push_back(filter.back());
  for (auto [axis, taps, position] : llvm::zip_equal(
           axes, window, ArrayRef(response).take_back(axes.size()))) {
    filter.push_back(addLoop(taps));
    image.push_back(position * axis.stride + filter.back() * axis.dilation);
  }

  auto toMap = [&](ArrayRef<AffineExpr> indices) {
    return AffineMap::get(loops.size(), 0, indices, builder.getContext());
  };
  GenericBuilder generic(builder, loops);
  Value element =
      generic.read(splitGroups(x, 1), toMap(isTransposed ? response : image));
  Value weight = generic.read(splitGroups(filters, 0), toMap(filter));
  Val sums = x.wrap(generic.build(
      {arith::MulFOp::create(generic.getDraft(), element, weight),
       splitGroups(init, 1), toMap(isTransposed ? image : response),
       arith::AtomicRMWKind::addf}));
  return numGroups == 1 ? sums : reshape(sums, extentsOf(init));
}

Val Convolution::buildResponses() {
  x = expectShape(x, extentsWith(x, 1, extentOf(filters, 1) * numGroups),
                  "the images");
  x = padImages(x, axes, 0);
  Sizes counts = countWindows(x, axes, window);
  Sizes extents = {extentOf(x, 0), extentOf(filters, 0)};
  extents.append(counts);
  return correlate(counts, zeros(x, extents), /*isTransposed=*/false);
}

Val Convolution::buildImages() {
  Sizes given = extentsWith(x, 1, extentOf(filters, 0));
  Sizes extents = {given[0], extentOf(filters, 1) * numGroups};
  for (auto [axis, taps, extent] :
       llvm::zip_equal(axes, window, llvm::drop_begin(given, 2))) {
    Index count = Index(builder, extent).max(1);
    extent = count;
    extents.push_back(axis.getCover(count, Index(builder, taps)));
  }
  x = expectShape(x, given, "the images");
  return padImages(correlate(ArrayRef(given).drop_front(2), zeros(x, extents),
                             /*isTransposed=*/true),
                   axes, 0, /*sign=*/-1);
}

//===----------------------------------------------------------------------===//
// Pooling
//===----------------------------------------------------------------------===//

/// Pools with upstream's named op for one, two or three spatial axes, whose
/// gradient picks the first of equal maxima. `identity` pads the images.
template <typename Pool1, typename Pool2, typename Pool3>
static Val pool(auto op, Val x, double identity) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  SmallVector<WindowAxis, 3> axes = getWindowAxes(op);
  x = padImages(x, axes, identity);
  Sizes counts = countWindows(
      x, axes, getAsIndexOpFoldResult(op.getContext(), op.getWindow()));
  Sizes extents = {extentOf(x, 0), extentOf(x, 1)};
  extents.append(counts);
  Val init = broadcastTo(x.constant(identity), extents);

  Value window =
      tensor::EmptyOp::create(builder, op.getWindow(), x.getElementType());
  Attribute strides = builder.getI64TensorAttr(
      llvm::map_to_vector(axes, [](WindowAxis axis) { return axis.stride; }));
  Attribute dilations =
      builder.getI64TensorAttr(SmallVector<int64_t>(axes.size(), 1));
  auto build = [&]<typename OpT>(Value images, Value start) {
    return x.wrap(OpT::create(builder, start.getType(),
                              ValueRange{images, window}, start, strides,
                              dilations)
                      .getResult(0));
  };
  if (axes.size() == 1)
    return build.template operator()<Pool1>(x, init);
  if (axes.size() == 2)
    return build.template operator()<Pool2>(x, init);
  // The op for three axes wants the channels last, so it gets each channel as
  // an image of its own.
  auto separateChannels = [&](Val images) {
    Sizes shape =
        extentsWith(images, 1, extentOf(images, 0) * extentOf(images, 1));
    shape.push_back(builder.getIndexAttr(1));
    return reshape(images, ArrayRef(shape).drop_front());
  };
  return reshape(build.template operator()<Pool3>(separateChannels(x),
                                                  separateChannels(init)),
                 extents);
}

void autodiff::attachWindowRules(MLIRContext &context) {
  attachDefinition<ConvOp>(context, [](ConvOp op, Definition val) {
    return convertLike(Convolution(op, val).buildResponses(), op);
  });
  attachDefinition<ConvTransposeOp>(
      context, [](ConvTransposeOp op, Definition val) {
        return convertLike(Convolution(op, val).buildImages(), op);
      });
  attachDefinition<MaxPoolOp>(context, [](MaxPoolOp op, Definition val) {
    return pool<linalg::PoolingNcwMaxOp, linalg::PoolingNchwMaxOp,
                linalg::PoolingNdhwcMaxOp>(op, val(op.getX()), -HUGE_VAL);
  });
  attachDefinition<AvgPoolOp>(context, [](AvgPoolOp op, Definition val) {
    Val sums = pool<linalg::PoolingNcwSumOp, linalg::PoolingNchwSumOp,
                    linalg::PoolingNdhwcSumOp>(op, widen(val(op.getX())), 0);
    return convertLike(sums / llvm::product_of(op.getWindow(), 1.0), op);
  });
}
