#include "runtime/kernel/arg.hpp"

#include "support/report.hpp"

namespace tw {

Arg::Arg(const Constant& constant) {
  switch (constant.kind()) {
    case Constant::Kind::None: break;
    case Constant::Kind::Bool: *this = Arg(constant.integer() != 0); break;
    case Constant::Kind::Integer: *this = Arg(constant.integer()); break;
    case Constant::Kind::Real: *this = Arg(constant.real()); break;
    case Constant::Kind::Type: *this = Arg(constant.type()); break;
    default: kind_ = Kind::Constant; parts_ = std::make_shared<const Parts>(Parts{constant});
  }
}

Arg Arg::tuple(std::vector<Arg> items) {
  Arg arg(nullptr);
  arg.kind_ = Kind::Tuple;
  arg.parts_ = std::make_shared<const Parts>(Parts{{}, std::move(items)});
  return arg;
}

Arg Arg::descriptor(const TensorView& tensor, const Dims& block_shape, bool pads_with_nan) {
  const Dims& shape = tensor.shape();
  const Dims& strides = tensor.strides();
  if (block_shape.rank() != shape.rank()) {
    refuse("a descriptor's block has {} axes, but its tensor has {}", block_shape.rank(), shape.rank());
  }
  const auto tuple_of = [](const Dims& dims) { return tuple(std::vector<Arg>(dims.begin(), dims.end())); };
  Arg arg(nullptr);
  arg.kind_ = Kind::Descriptor;
  arg.bits_ = pads_with_nan ? 1 : 0;
  arg.parts_ = std::make_shared<const Parts>(
      Parts{Constant::tuple({block_shape.begin(), block_shape.end()}), {tensor, tuple_of(shape), tuple_of(strides)}});
  return arg;
}

namespace runtime {

using Kind = Access::ArgKind;

std::string describe(const Arg& arg) {
  const Bits bits = Access::bits(arg);
  const std::optional<DType> dtype = Access::dtype(arg);
  switch (Access::kind(arg)) {
    case Kind::Null: return "a null pointer";
    case Kind::Signed: return fmt::format("the integer {}", static_cast<std::int64_t>(bits));
    case Kind::Bool:
    case Kind::Unsigned: return fmt::format("the integer {}", bits);
    case Kind::Real: return "the real number " + Constant(std::bit_cast<double>(bits)).to_string();
    case Kind::Tensor: return fmt::format("a buffer of {}", name_of(*dtype));
    case Kind::Pointer: return dtype ? fmt::format("a pointer to {}", name_of(*dtype)) : "a pointer";
    case Kind::Tuple: return "a tuple";
    case Kind::Descriptor: return "a tensor descriptor";
    case Kind::Omitted: return "nothing";
    case Kind::Type:
    case Kind::Constant: break;
  }
  return "the constant " + as_constant(arg)->to_string();
}

std::optional<Constant> as_constant(const Arg& arg) {
  const Bits bits = Access::bits(arg);
  switch (Access::kind(arg)) {
    case Kind::Null: return Constant();
    case Kind::Bool: return Constant(bits != 0);
    case Kind::Signed: return Constant(static_cast<std::int64_t>(bits));
    case Kind::Unsigned: return bits <= INT64_MAX ? Constant(bits) : Constant::expression(std::to_string(bits));
    case Kind::Real: return Constant(std::bit_cast<double>(bits));
    case Kind::Type: return Constant(*Access::dtype(arg));
    case Kind::Constant: return Access::constant(arg);
    case Kind::Tuple: break;
    default: return std::nullopt;
  }
  std::vector<Constant> items;
  for (const Arg& item : Access::items(arg)) {
    std::optional<Constant> constant = as_constant(item);
    if (!constant) return std::nullopt;
    items.push_back(std::move(*constant));
  }
  return Constant::tuple(std::move(items));
}

}  // namespace runtime
}  // namespace tw
