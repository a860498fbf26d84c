// One operation a line: `%2, %3 = name %0, %1 key=value flag : type, type`, then its regions as `(%4: type) { ... }`.
#include <algorithm>
#include <cmath>

#include "ir/spelling.hpp"
#include "ir/text.hpp"

namespace tw::ir {
namespace {

template <class Item, class Show>
std::string join(const std::vector<Item>& items, Show show) {
  std::string text;
  for (int i = 0; i < count(items); ++i) text += (i > 0 ? ", " : "") + show(items[i]);
  return text;
}

/// Names come from users, so whatever could end one early is escaped.
std::string quoted(std::string_view name) {
  std::string text = "\"";
  for (const char byte : name) {
    const auto code = static_cast<unsigned char>(byte);
    text += code < ' ' || byte == '"' || byte == '\\' ? fmt::format("\\{:02x}", code) : std::string(1, byte);
  }
  return text + '"';
}

/// A pointer, an infinity or a NaN is written as its bits.
std::string constant_text(const Type& type, Bits bits) {
  if (type.is_pointer() || (is_float(type.dtype) && !std::isfinite(to_double(type.dtype, bits)))) {
    return fmt::format("{:#x}", bits);
  }
  if (type.dtype == boolean) return bits != 0 ? "true" : "false";
  return format_scalar(type.dtype, bits);
}

std::string attribute_text(const Op& op) {
  const Attrs& attrs = op.attrs;
  std::string text;
  if (op.kind == OpKind::Const && op.results.size() == 1) text += " " + constant_text(op.result()->type, attrs.bits);
  if (op.kind == OpKind::MultipleOf) text += fmt::format(" divisor={}", attrs.bits);
  if (op.kind == OpKind::Permute) text += " order=" + to_string(attrs.order);
  if (spelling::has_axis(op.kind) || attrs.axis != 0) text += fmt::format(" axis={}", attrs.axis);
  if (op.kind == OpKind::Assert && attrs.bits != 0) text += fmt::format(" bits={}", attrs.bits);
  if (op.kind == OpKind::Target) text += fmt::format(" code={} bits={}", attrs.code, attrs.bits);
  if (op.kind == OpKind::Atomic) {
    text += fmt::format(" kind={} memory={} scope={}", spelling::kAtomicKinds[static_cast<int>(attrs.atomic)],
                        spelling::kMemoryOrders[static_cast<int>(attrs.memory_order)],
                        spelling::kMemoryScopes[static_cast<int>(attrs.scope)]);
  }
  if (op.kind == OpKind::InlinePtx)
    text += fmt::format(" pack={} constraints={}", attrs.bits, quoted(attrs.constraints));
  if (!attrs.text.empty()) text += " text=" + quoted(attrs.text);
  if (attrs.hex) text += " hex";
  if (attrs.is_template) text += " template";
  if (attrs.cache != CacheHint::None) {
    text += fmt::format(" cache={}", spelling::kCacheHints[static_cast<int>(attrs.cache)]);
  }
  if (attrs.hint != Hint::None) text += fmt::format(" hint={}", spelling::kHints[static_cast<int>(attrs.hint)]);
  if (attrs.exact) text += " exact";
  if (attrs.reverse) text += " reverse";
  if (attrs.allow_tf32) text += " tf32";
  if (attrs.is_volatile) text += " volatile";
  return text;
}

/// Also prints functions that do not verify, which is when it is needed most.
class Printer {
 public:
  Printer(const Function& function, const PrintOptions& options)
      : function_(function), options_(options), numbers_(function.value_count(), -1) {}

  std::string run() && {
    const Block& body = function_.body();
    const auto parameter = [&](const Value* value) { return parameter_text(value); };
    text_ = fmt::format("kernel {}({}) {{\n", quoted(function_.name), join(body.args, parameter));
    print_block(body, 1);
    return std::move(text_) + "}\n";
  }

 private:
  std::string name(const Value* value) {
    if (value == nullptr || value->id >= count(numbers_)) return "%?";
    if (numbers_[value->id] < 0) numbers_[value->id] = next_number_++;
    return "%" + std::to_string(numbers_[value->id]);
  }

  std::string names(const Values& values) {
    return join(values, [&](const Value* value) { return name(value); });
  }

  std::string declaration(const Value* value) { return name(value) + ": " + to_string(value->type); }

  std::string parameter_text(const Value* value) {
    std::string text = declaration(value);
    if (value->position >= count(function_.params)) return text;
    const Param& param = function_.params[value->position];
    text += " " + quoted(param.name);
    if (param.noalias) text += " noalias";
    if (param.multiple_of != 1) text += fmt::format(" divisor={}", param.multiple_of);
    return text;
  }

  std::string comment(const Op& op) const {
    std::string text = options_.annotate ? options_.annotate(op) : "";
    if (options_.locations && op.loc.line > 0) text += (text.empty() ? "" : " ") + to_string(op.loc);
    std::replace(text.begin(), text.end(), '\n', ' ');
    return text.empty() ? text : "  // " + text;
  }

  void print_block(const Block& block, int depth) {
    const std::string indent(2 * static_cast<std::size_t>(depth), ' ');
    for (const Op* op : block.ops) {
      text_ += indent;
      print_head(*op);
      std::string remark = comment(*op);
      for (const Block* region : op->regions) {
        if (!region->args.empty()) {
          text_ += " (" + join(region->args, [&](const Value* value) { return declaration(value); }) + ")";
        }
        text_ += " {" + remark + "\n";
        remark.clear();
        print_block(*region, depth + 1);
        text_ += indent + "}";
      }
      text_ += remark + "\n";
    }
    if (!block.yields.empty()) text_ += indent + "yield " + names(block.yields) + "\n";
  }

  void print_head(const Op& op) {
    if (!op.results.empty()) text_ += names(op.results) + " = ";
    if (op.kind == OpKind::Target && options_.target_name) {
      text_ += options_.target_name(op);
    } else {
      text_ += spelling::name_of(op);
    }
    if (!op.operands.empty()) text_ += " " + names(op.operands);
    text_ += attribute_text(op);
    if (!op.results.empty()) {
      text_ += " : " + join(op.results, [](const Value* value) { return to_string(value->type); });
    }
  }

  const Function& function_;
  const PrintOptions& options_;
  std::vector<int> numbers_;
  int next_number_ = 0;
  std::string text_;
};

}  // namespace

std::string print(const Function& function, const PrintOptions& options) { return Printer(function, options).run(); }

}  // namespace tw::ir
