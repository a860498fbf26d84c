#include "runtime/kernel/arguments.hpp"

#include <cmath>

#include "runtime/kernel/arg.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

using Kind = Access::ArgKind;

/// Empty if a finite `value` lies beyond the type's range.
std::optional<Bits> float_bits(DType type, double value) {
  if (type == f64) return std::bit_cast<Bits>(value);
  const Bits bits = from_double(type, value);
  // fp8 saturates, so its largest value is what an infinity becomes.
  const bool overflows =
      is_fp8(type) ? std::abs(value) > to_double(type, from_double(type, INFINITY)) : std::isinf(to_double(type, bits));
  return overflows && std::isfinite(value) ? std::nullopt : std::optional(bits);
}

}  // namespace

Knowledge knowledge_of(const Arguments& arguments) {
  auto are_disjoint = [values = std::vector(arguments.values.begin(), arguments.values.end()),
                       extents = std::vector(arguments.extents, arguments.extents + arguments.values.size())](
                          int first, int second) {
    return Arguments{values, extents.data()}.are_disjoint(first, second);
  };
  Knowledge knowledge{{}, std::move(are_disjoint), arguments.longest_side};
  for (int param = 0; param < count(arguments.values); ++param) knowledge.known.push_back(arguments.facts(param));
  return knowledge;
}

Signature::Signature(const ir::Function& function, const Constants& defaults) : kernel_name_(function.name) {
  if (count(function.params) > kMaxParameters) {
    fail_at(function.loc, "a kernel has at most {} parameters, not {}", kMaxParameters, function.params.size());
  }
  for (int index = 0; index < count(function.params); ++index) {
    const ir::Type& type = function.body().args[index]->type;
    const ir::Param& param = function.params[index];
    parameters_.push_back({param.name, type.is_pointer() ? Parameter::Kind::Pointer : Parameter::Kind::Scalar,
                           type.indirection > 1 ? u64 : type.dtype});
    details_.push_back({.noalias = param.noalias, .points_at_pointers = type.indirection > 1});
  }
  for (const auto& [name, value] : defaults) {
    const int index = index_of(name);
    bind(index, value, details_[index].default_value, details_[index].default_extent);
    parameters_[index].default_value = value;
  }
}

Signature::Signature(std::string kernel_name, std::vector<Parameter> parameters)
    : kernel_name_(std::move(kernel_name)), parameters_(std::move(parameters)), details_(parameters_.size()) {}

std::optional<int> Signature::find(std::string_view name) const {
  for (int index = 0; index < size(); ++index) {
    if (parameters_[index].name == name) return index;
  }
  return std::nullopt;
}

int Signature::index_of(std::string_view name) const {
  if (const auto index = find(name)) return *index;
  refuse("{} has no parameter '{}'", to_string(), name);
}

bool Signature::has_same_parameters(const Signature& other) const {
  if (size() != other.size()) return false;
  for (int index = 0; index < size(); ++index) {
    const Parameter& ours = parameters_[index];
    const Parameter& theirs = other.parameters_[index];
    if (ours.name != theirs.name || ours.kind != theirs.kind || ours.dtype != theirs.dtype) return false;
    if (details_[index].noalias != other.details_[index].noalias) return false;
  }
  return true;
}

std::string Signature::to_string() const {
  const auto declare = [](const Parameter& parameter) {
    if (!parameter.dtype) return parameter.name;
    return fmt::format("{}{} {}", name_of(*parameter.dtype), parameter.kind == Parameter::Kind::Pointer ? "*" : "",
                       parameter.name);
  };
  return fmt::format("{}({})", kernel_name_, join(parameters_, declare));
}

void Signature::reject(int index, std::string_view cause) const {
  refuse("argument '{}' of {}: {}", parameters_[index].name, kernel_name_, cause);
}

void Signature::reject_missing(int index) const {
  refuse("argument '{}' of {} is missing", parameters_[index].name, to_string());
}

void Signature::reject_mismatch(int index, const Arg& arg) const {
  const Parameter& parameter = parameters_[index];
  reject(index,
         fmt::format("{} does not fit {}{}", describe(arg),
                     parameter.kind == Parameter::Kind::Pointer ? "a pointer to " : "", name_of(*parameter.dtype)));
}

Bits Signature::scalar_value(int index, const Arg& arg) const {
  const DType type = *parameters_[index].dtype;
  const Kind kind = Access::kind(arg);
  const Bits bits = Access::bits(arg);
  const bool is_whole = kind == Kind::Signed || kind == Kind::Unsigned || kind == Kind::Bool;
  if (!is_float(type)) {
    // With the top bit set, the same bits are different numbers to a signed type and to an unsigned one.
    const bool same_sign = bits >> 63 == 0 || (kind == Kind::Signed) == is_signed(type);
    if (is_whole && same_sign && canonical(type, bits) == bits) return bits;
  } else if (is_whole || kind == Kind::Real) {
    const double value = is_whole ? to_double(kind == Kind::Signed ? i64 : u64, bits) : std::bit_cast<double>(bits);
    if (const auto converted = float_bits(type, value)) return *converted;
  }
  reject_mismatch(index, arg);
}

void Signature::check_pointer(int index, const Arg& arg) const {
  const DType element = *parameters_[index].dtype;
  const Kind kind = Access::kind(arg);
  const DType given = Access::dtype(arg).value_or(element);
  const bool same_type = given == element || (given == i64 && details_[index].points_at_pointers);
  if (!same_type || (kind != Kind::Tensor && kind != Kind::Pointer && kind != Kind::Null)) reject_mismatch(index, arg);
  if ((Access::bits(arg) & (size_of(element) - 1)) != 0) {
    reject(index, fmt::format("the address {:#x} is not aligned to the {} bytes of {}", Access::bits(arg),
                              size_of(element), name_of(element)));
  }
}

void Signature::bind(int index, const Arg& arg, Bits& value, Extent& extent) const {
  if (parameters_[index].kind == Parameter::Kind::Scalar) {
    value = scalar_value(index, arg);
    extent = {.state = Extent::State::Bounded, .hidden = details_[index].hidden};
    return;
  }
  check_pointer(index, arg);
  value = Access::bits(arg);
  const bool noalias = details_[index].noalias;
  if (Access::kind(arg) == Kind::Tensor) {
    extent = {Extent::State::Bounded, noalias, &Access::backend(arg), Access::first_byte(arg), Access::end_byte(arg)};
  } else {
    extent = {value == 0 ? Extent::State::Bounded : Extent::State::Unbounded, noalias || value == 0};
  }
  extent.hidden = details_[index].hidden;
}

Arg Signature::argument_for(int index, Bits value, const Extent& extent) const {
  const DType type = *parameters_[index].dtype;
  if (parameters_[index].kind == Parameter::Kind::Pointer) {
    if (extent.owner != nullptr) return Access::tensor(*extent.owner, type, value, extent.first_byte, extent.end_byte);
    return value == 0 ? Arg(nullptr) : Access::pointer(type, value);
  }
  if (is_float(type)) return to_double(type, value);
  if (type == boolean) return value != 0;
  return is_signed(type) ? Arg(static_cast<std::int64_t>(value)) : Arg(value);
}

void Signature::check_count(std::size_t given) const {
  if (given > parameters_.size()) refuse("{} takes {} arguments, not {}", to_string(), size(), given);
}

void Signature::bind_all(std::span<const Arg> args, Bits* values, Extent* extents) const {
  check_count(args.size());
  for (int index = 0; index < size(); ++index) {
    if (index < count(args) && Access::kind(args[index]) != Kind::Omitted) {
      bind(index, args[index], values[index], extents[index]);
    } else {
      values[index] = details_[index].default_value;
      extents[index] = details_[index].default_extent;
    }
  }
}

void Signature::check_complete(const Arguments& arguments, const Backend& backend) const {
  for (int index = 0; index < count(arguments.values); ++index) {
    const Extent& extent = arguments.extents[index];
    if (extent.state == Extent::State::Unset) reject_missing(index);
    if (extent.owner != nullptr && extent.owner->traits.memory != backend.traits.memory) {
      reject(index, fmt::format("the tensor is on {}, but the launch is on {}", extent.owner->traits.name,
                                backend.traits.name));
    }
  }
}

}  // namespace tw::runtime
