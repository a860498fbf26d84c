// An operator lists the parts of its call once, for a Describer. One sink makes the key of the plan of them, and
// another the words for a message.
#pragma once

#include "runtime/serving/prepared_calls.hpp"
#include "support/text.hpp"
#include "tilewright/operand.hpp"

namespace tw::runtime {

template <class Sink>
class Describer {
 public:
  explicit Describer(Sink& sink) : sink_(sink) {}

  template <class T>
  requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void operator()(std::string_view name, T value) const { sink_.option(name, value); }

  void operator()(std::string_view name, std::string_view text) const { sink_.text(name, text); }
  void operator()(std::string_view name, const TensorView& tensor) const { sink_.tensor(name, tensor); }
  /// A number that the kernels take as it is, through `number_argument`. Another value needs no other plan.
  void number(std::string_view name, const Constant& value) const { sink_.number(name, value); }

  void operator()(std::string_view name, const Dims& dims) const {
    count(dims.rank());
    for (const std::int64_t value : dims) sink_.option(name, value);
  }

  template <class T>
  void operator()(std::string_view name, const std::optional<T>& value) const {
    count(value ? 1 : 0);
    if (value) (*this)(name, *value);
  }

  void inputs(std::span<const NamedOperand> all) const {
    count(all.size());
    for (const auto& [name, value] : all) {
      sink_.label(name);
      count(value.tensor() != nullptr ? 1 : 0);
      value.tensor() != nullptr ? sink_.tensor(name, *value.tensor()) : sink_.number(name, *value.number());
    }
  }

  /// Goes before the items of a list.
  void count(std::size_t items) const { sink_.count(items); }

 private:
  Sink& sink_;
};

class Wording {
 public:
  template <class T>
  void option(std::string_view name, T value) {
    if constexpr (std::is_floating_point_v<T>) {
      details.push_back({std::string(name), "the number", fmt::format("{}", value)});
    } else if constexpr (std::is_enum_v<T>) {
      details.push_back({std::string(name), fmt::format("choice {}", static_cast<int>(value))});
    } else {
      details.push_back({std::string(name), fmt::format("{}", value)});
    }
  }
  void count(std::size_t /*items*/) {}
  void label(std::string_view /*name*/) {}
  void text(std::string_view name, std::string_view value);
  void tensor(std::string_view name, const TensorView& view);
  void number(std::string_view name, const Constant& value);

  Details details;
  Details operands;  ///< Only the texts and the tensors.
};

}  // namespace tw::runtime
