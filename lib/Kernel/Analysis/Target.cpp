//===- Target.cpp - The processor that a module is for --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/Target.h"

#include "mlir/Dialect/DLTI/DLTI.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::autodiff::kernel;

/// Where upstream has a key for a property, it is the same here.
static constexpr std::pair<StringLiteral, int64_t Target::*> kTargetKeys[] = {
    {"is_x86_64", &Target::isX86},
    {"max_vector_op_width", &Target::vectorBits},
    {"has_bf16_products", &Target::hasBFloatProducts},
    {"cache_line_size_in_bytes", &Target::cacheLineBytes},
    {"L1_cache_size_in_bytes", &Target::l1Bytes},
    {"L2_cache_size_in_bytes", &Target::l2Bytes},
    {"num_cores", &Target::numCores},
    {"warp_size", &Target::warpSize},
    {"shared_memory_size_in_bytes", &Target::sharedMemoryBytes}};

Target Target::get(Operation *op) {
  TargetDeviceSpecAttr spec;
  for (; op && !spec; op = op->getParentOp())
    spec = dyn_cast_if_present<TargetDeviceSpecAttr>(
        op->getDiscardableAttr(kTargetAttrName));
  Target target;
  if (!spec)
    return target;
  for (DataLayoutEntryInterface entry : spec.getEntries()) {
    auto name = dyn_cast<StringAttr>(entry.getKey());
    std::optional<int64_t> value = getConstantIntValue(entry.getValue());
    for (auto [key, member] : kTargetKeys)
      if (name && name == key && value > 0)
        target.*member = *value;
  }
  return target;
}

void Target::attachTo(Operation *module) const {
  Builder builder(module);
  SmallVector<DataLayoutEntryInterface> entries;
  for (auto [key, member] : kTargetKeys)
    if (this->*member)
      entries.push_back(
          DataLayoutEntryAttr::get(builder.getStringAttr(key),
                                   builder.getI64IntegerAttr(this->*member)));
  module->setDiscardableAttr(
      kTargetAttrName,
      TargetDeviceSpecAttr::get(module->getContext(), entries));
}
