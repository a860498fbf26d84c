// Assertions, prints and inline PTX.
#include <algorithm>
#include <utility>

#include "front/builtins/device.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/lowering.hpp"
#include "front/triton/natives.hpp"
#include "support/nesting.hpp"
#include "support/text.hpp"

namespace tw::triton {
namespace {

Object static_assertion(Call& call) {
  if (is_true(call.evaluator, call[0])) return {};
  call.evaluator.fail("static assertion failed{}", call.has(1) ? ": " + to_text(call.evaluator, call[1]) : "");
}

Object static_print(Call& call) {
  std::string text;
  for (const Object& value : call.rest) {
    if (&value != &call.rest.front()) text += call.has(0) ? call.word(0) : " ";
    text += to_text(call.evaluator, value);
  }
  if (call.evaluator.lowering != nullptr) call.evaluator.lowering->print(text);
  return {};
}

Object device_assertion(Call& call) {
  front::device_assert(call.emit(), call.tensor(0), std::string(call.word(1)), call.has(2) ? call.tensor(2) : nullptr);
  return {};
}

Object expect_zero(Call& call) {
  if (call.evaluator.knobs.debug) {
    const Object is_zero = call.evaluator.operate(Operator::Eq, call[0], Object::of_int(0));
    front::device_assert(call.emit(), to_tensor(call.evaluator, is_zero), "this is expected to be zero",
                         call.tensor(1));
  }
  return call[0];
}

Object num_warps(Call& call) {
  call.evaluator.knobs.has_shown_warps = true;
  return Object::of_int(call.evaluator.knobs.num_warps);
}

/// Text with run-time values in it. A value whose shape does not broadcast with those before it starts a new line.
class Line {
 public:
  Line(Evaluator& evaluator, bool hex) : evaluator_(evaluator), hex_(hex) {}

  void add_text(std::string_view text) {
    for (const char letter : text) text_.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  }

  /// `format` is "", or an f-string's such as ":.3f".
  void add(const Object& value, std::string_view format = "", bool quoted = false) {
    const Nesting nesting(evaluator_.loc());
    if (value.is_tensor()) return add_tensor(value.tensor, format);
    if (value.is_record("f-string")) {
      for (const Object& part : value.items()[0].items())
        part.is_sequence() ? add(part.items()[0], part.items()[1].text()) : add_text(part.text());
      return;
    }
    if (!value.is_sequence()) return add_text(to_text(evaluator_, value, quoted));
    add_text("(");
    for (const Object& item : value.items()) {
      if (&item != &value.items().front()) add_text(", ");
      add(item, format, true);
    }
    add_text(value.items().size() == 1 ? ",)" : ")");
  }

  void print() {
    front::Emitter& emit = emitter_of(evaluator_);
    values_.insert(values_.begin(), emit.integer({boolean}, 1));
    emit.create(ir::OpKind::Print, {.hex = hex_, .is_template = true, .text = std::exchange(text_, "")},
                emit.broadcast_together(std::exchange(values_, {})), {}, {});
    end_of_values_ = 0;
  }

 private:
  static bool broadcasts(const ir::Shape& a, const ir::Shape& b) {
    const auto fits = [](int x, int y) { return x == y || x == 1 || y == 1; };
    const auto [in_a, in_b] = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend(), fits);
    return in_a == a.rend() || in_b == b.rend();
  }

  static bool suits(const std::string& field, DType type) {
    constexpr std::size_t kLongestField = 8;
    try {
      return field.size() <= kLongestField &&
             !(is_float(type) ? fmt::format(fmt::runtime(field), 0.0) : fmt::format(fmt::runtime(field), 0)).empty();
    } catch (const std::runtime_error&) {
      return false;
    }
  }

  void add_tensor(ir::Value* value, std::string_view format) {
    const auto meets = [&](const ir::Value* other) { return broadcasts(other->type.shape, value->type.shape); };
    if (!std::ranges::all_of(values_, meets)) {
      const std::string rest(trimmed(std::string_view(text_).substr(end_of_values_)));
      text_.resize(end_of_values_);
      print();
      text_ = rest.empty() ? "" : rest + " ";
    }
    const std::string field = fmt::format("{{{}}}", format);
    if (!suits(field, value->type.storage()) && suits(field, f64) && !value->type.is_pointer())
      value = emitter_of(evaluator_).cast(value, f64);
    if (!suits(field, value->type.storage()) || format.ends_with('c'))
      evaluator_.fail("the format '{}' is not supported for {}", format, describe(Object::of(value)));
    text_ += field;
    values_.push_back(value);
    end_of_values_ = text_.size();
  }

  Evaluator& evaluator_;
  bool hex_;
  std::string text_;
  std::size_t end_of_values_ = 0;
  ir::Values values_;
};

/// (*args, hex, sep, prefix). Outside a kernel it does nothing. A string before plain numbers is Triton's prefix.
Object print(Call& call) {
  if (call.evaluator.lowering == nullptr) return {};
  Objects items = call.rest;
  if (call.has(2)) items.insert(items.begin(), call[2]);
  const auto is_plain = [](const Object& item) { return item.is_tensor() || item.is_number(); };
  const bool has_prefix = items.size() > 1 && !call.has(1) && items[0].is(Object::Kind::String) &&
                          std::all_of(items.begin() + 1, items.end(), is_plain);
  Line line(call.evaluator, call.flag(0));
  if (has_prefix) {
    const std::string& prefix = items[0].text();
    line.add_text(prefix.substr(0, prefix.find_last_not_of(": ") + 1) + ": ");
    items.erase(items.begin());
  }
  for (const Object& item : items) {
    if (&item != &items.front()) line.add_text(has_prefix ? ", " : (call.has(1) ? call.word(1) : " "));
    line.add(has_prefix && call.flag(0) ? Object::of(to_tensor(call.evaluator, item)) : item);
  }
  line.print();
  return {};
}

/// (asm, constraints, args, dtype, is_pure, pack).
Object inline_ptx(Call& call) {
  constexpr int kMaxPack = 64;
  front::InlinePtx ptx{.text = std::string(call.word(0)),
                       .constraints = std::string(call.word(1)),
                       .pack = call.bounded(5, 1, kMaxPack),
                       .is_pure = call.flag(4)};
  for (const Object& type : call[3].is_sequence() ? call[3].items() : Objects{call[3]}) {
    if (!type.is(Object::Kind::Type) || type.cell->type.is_pointer()) call.refuse(3, "a type or a tuple of types");
    ptx.results.push_back(type.cell->type.dtype);
  }
  ir::Values operands;
  for (const Object& operand : iterate(call.evaluator, call[2])) operands.push_back(to_tensor(call.evaluator, operand));
  const ir::Values results = front::inline_ptx(call.emit(), ptx, std::move(operands));
  return call[3].is_sequence() ? tuple_of(call.evaluator, results) : Object::of(results[0]);
}

}  // namespace

void add_debugging(Natives& table) {
  table.insert({
      {"tl.static_assert", {"cond, msg=", static_assertion}},
      {"tl.static_print", {"*values, sep=, end=, file=, flush=", static_print}},
      {"tl.device_assert", {"cond, msg=, mask=", device_assertion}},
      {"tl.device_print", {"*args, hex=, sep=, prefix=", print}},
      {"print", {"*args, hex=, sep=, prefix=, **", print}},
      {"tl.expect_zero", {"x, mask", expect_zero}},
      {"tl.extra.cuda.num_warps", {"", num_warps}},
      {"tl.inline_asm_elementwise", {"asm, constraints, args, dtype, is_pure, pack", inline_ptx}},
  });
}

}  // namespace tw::triton
