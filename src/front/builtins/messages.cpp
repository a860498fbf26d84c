#include "front/builtins/device.hpp"

namespace tw::front {

void device_assert(Emitter& emit, ir::Value* condition, std::string message, ir::Value* mask) {
  ir::Value* fails = emit.negate(emit.truth(condition));
  if (mask != nullptr) fails = emit.elementwise(ir::Fn::And, {emit.truth(mask), fails});
  if (ir::constant_bits(fails) != Bits{0})
    emit.create(ir::OpKind::Assert, {.text = std::move(message)}, {fails}, {}, {});
}

void device_print(Emitter& emit, std::string prefix, ir::Values values, bool hex, ir::Value* mask) {
  values.insert(values.begin(), mask != nullptr ? emit.truth(mask) : emit.integer({boolean}, 1));
  emit.create(ir::OpKind::Print, {.hex = hex, .text = std::move(prefix)}, emit.broadcast_together(std::move(values)),
              {}, {});
}

}  // namespace tw::front
