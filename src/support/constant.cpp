#include "tilewright/constant.hpp"

#include <fmt/core.h>

#include <bit>
#include <limits>

#include "tilewright/error.hpp"

namespace tw {

Constant Constant::tuple(std::vector<Constant> items) {
  Constant constant;
  constant.kind_ = Kind::Tuple;
  constant.items_ = std::move(items);
  return constant;
}

Constant Constant::expression(std::string text) {
  Constant constant(std::move(text));
  constant.kind_ = Kind::Expression;
  return constant;
}

std::int64_t Constant::from_unsigned(std::uint64_t value) {
  if (value > std::numeric_limits<std::int64_t>::max())
    throw CallError(fmt::format("the constant {} does not fit i64", value));
  return static_cast<std::int64_t>(value);
}

void Constant::expect(bool fits, const char* wanted) const {
  if (!fits) throw CallError(fmt::format("the constant {} is not {}", to_string(), wanted));
}

std::int64_t Constant::integer() const {
  expect(kind_ == Kind::Integer || kind_ == Kind::Bool, "an integer");
  return integer_;
}

double Constant::real() const {
  expect(kind_ == Kind::Real || kind_ == Kind::Integer || kind_ == Kind::Bool, "a number");
  return kind_ == Kind::Real ? real_ : static_cast<double>(integer_);
}

DType Constant::type() const {
  expect(kind_ == Kind::Type, "a type");
  return type_;
}

const std::string& Constant::string() const {
  expect(kind_ == Kind::String || kind_ == Kind::Expression, "a string");
  return text_;
}

const std::vector<Constant>& Constant::items() const {
  expect(kind_ == Kind::Tuple, "a tuple");
  return items_;
}

std::string Constant::to_string() const {
  switch (kind_) {
    case Kind::None: return "None";
    case Kind::Bool: return integer_ != 0 ? "True" : "False";
    case Kind::Integer: return std::to_string(integer_);
    case Kind::Real: {
      const std::string text = fmt::format("{}", real_);
      return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
    }
    case Kind::Type: return std::string(name_of(type_));
    case Kind::String: return '"' + text_ + '"';
    case Kind::Expression: return text_;
    case Kind::Tuple: break;
  }
  std::string items;
  for (const Constant& item : items_) items += (items.empty() ? "" : ", ") + item.to_string();
  return fmt::format("({}{})", items, items_.size() == 1 ? "," : "");
}

bool Constant::operator==(const Constant& other) const {
  return kind_ == other.kind_ && type_ == other.type_ && integer_ == other.integer_ &&
         std::bit_cast<std::uint64_t>(real_) == std::bit_cast<std::uint64_t>(other.real_) && text_ == other.text_ &&
         items_ == other.items_;
}

}  // namespace tw
