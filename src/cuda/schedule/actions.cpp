#include "cuda/schedule/actions.hpp"

#include <array>
#include <cstring>

namespace tw::cuda {
namespace {

using namespace ir;

constexpr std::array kNames = {"stash",     "view",      "copy",   "acquire", "publish", "await", "peek",
                               "recheck",   "release",   "open",   "meet",    "land",    "free",  "close",
                               "take_turn", "pass_turn", "launch", "settle",  "warm"};
static_assert(kNames.size() == std::variant_size_v<Action>);

// An operation keeps which struct it is in `code`, and the struct's bytes in `bits`.
template <std::size_t Index = 0>
Action decode(const Attrs& attrs) {
  if constexpr (Index + 1 < std::variant_size_v<Action>) {
    if (attrs.code != Index) return decode<Index + 1>(attrs);
  }
  std::variant_alternative_t<Index, Action> fields;
  static_assert(sizeof fields <= sizeof attrs.bits);
  std::memcpy(&fields, &attrs.bits, sizeof fields);
  return fields;
}

}  // namespace

Values build(Builder& builder, const Action& action, Values operands, const std::vector<Type>& results) {
  Attrs attrs{.code = static_cast<int>(action.index())};
  std::visit([&](const auto& fields) { std::memcpy(&attrs.bits, &fields, sizeof fields); }, action);
  return builder.create(OpKind::Target, std::move(attrs), std::move(operands), results, {});
}

Action action_of(const Op& op) { return decode(op.attrs); }

std::string action_name(const Op& op) {
  const auto number = []<class A>(const A& fields) -> int {
    if constexpr (requires { fields.buffer; }) return fields.buffer;
    if constexpr (requires { fields.ring; }) return fields.ring;
    if constexpr (requires { fields.turns; }) return fields.turns;
    if constexpr (requires { fields.pending; }) return fields.pending;
    return 0;
  };
  return fmt::format("{}.{}", kNames[op.attrs.code], std::visit(number, action_of(op)));
}

std::optional<int> buffer_of(const Value* tile) {
  if (const auto view = as<action::View>(tile->def)) return view->buffer;
  if (const auto stash = as<action::Stash>(tile->def)) return stash->buffer;
  return std::nullopt;
}

CopyOperands CopyOperands::of(const Op& copy) {
  Values in = copy.operands;
  in.resize(7);
  return {in[0], in[1], in[2], in[3], in[4], in[5], in[6]};
}

Values CopyOperands::list() const {
  Values all = {pointer, mask, other, stage, is_wanted, iteration, iterations};
  std::erase(all, nullptr);
  return all;
}

}  // namespace tw::cuda
