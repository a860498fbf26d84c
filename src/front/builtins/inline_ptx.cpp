// From LLVM's way of writing inline assembly, which is Triton's, to CUDA C++'s. That has no predicates among its
// constraints, so those, and tied and immediate operands too, become part of the text.
#include <algorithm>
#include <charconv>

#include "front/builtins/device.hpp"

namespace tw::front {
namespace {

constexpr int kLargestPack = 64;

struct Register {
  int bits = 0;                  ///< What it must hold.
  ir::Value* operand = nullptr;  ///< Null for a result.
  std::string name;              ///< What stands for it in the text.
};

std::vector<Register> registers_of(const Emitter& emit, const InlinePtx& ptx, const ir::Values& operands) {
  std::vector<Register> registers;
  const auto add = [&](DType type, ir::Value* operand) {
    const int sharing = ir::elements_per_register(type, ptx.pack);
    if (ptx.pack % sharing != 0)
      fail_at(emit.loc(), "a pack of {} does not fill whole registers with {}", ptx.pack, name_of(type));
    for (int i = 0; i < ptx.pack / sharing; ++i) {
      registers.push_back({sharing * bits_of(type), operand, fmt::format("%{}", registers.size())});
    }
  };
  for (const DType type : ptx.results) add(type, nullptr);
  for (ir::Value* operand : operands) add(operand->type.storage(), operand);
  return registers;
}

/// Without spaces, marks of early clobbering, and clobbers.
std::vector<std::string> split_constraints(std::string_view list) {
  std::vector<std::string> items(1);
  for (const char c : list) {
    if (c == ',') {
      items.emplace_back();
    } else if (c != ' ' && c != '&' && c != '\n') {
      items.back() += c;
    }
  }
  std::erase_if(items, [](const std::string& item) { return item.empty() || item.starts_with('~'); });
  return items;
}

/// Takes the digits that `text` starts with; -1 if there are none.
int take_number(std::string_view& text) {
  int number = -1;
  text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
  return number;
}

class Translator {
 public:
  Translator(const Emitter& emit, std::vector<Register> registers) : emit_(emit), registers_(std::move(registers)) {}

  ir::Attrs translate(const InlinePtx& ptx) {
    const std::vector<std::string> constraints = split_constraints(ptx.constraints);
    if (constraints.size() != registers_.size()) {
      fail_at(emit_.loc(), "the inline PTX has {} constraints, but its results and operands take {} registers",
              constraints.size(), registers_.size());
    }
    for (const std::string& constraint : constraints) constrain(constraint);
    std::string text = substituted(ptx.text);
    if (!before_.empty()) text = fmt::format("{{ {}{}\n{}}}", before_, text, after_);
    return {.is_volatile = !ptx.is_pure, .bits = static_cast<Bits>(ptx.pack), .text = text, .constraints = letters_};
  }

 private:
  void constrain(std::string_view written) {
    const int position = count(letters_);
    Register& own = registers_[position];
    const auto require = [&](bool holds, std::string_view rule) {
      if (!holds) fail_at(emit_.loc(), "the constraint '{}' of ${} in the inline PTX {}", written, position, rule);
    };
    const bool is_result = own.operand == nullptr;
    require(written.starts_with('=') == is_result,
            is_result ? "is a result's, so it starts with '='" : "is an operand's, so it has no '='");
    std::string_view kind = written.substr(is_result ? 1 : 0);

    char letter = 'r';
    if (const int tied = take_number(kind); tied >= 0) {
      require(!is_result && tied < position && registers_[tied].operand == nullptr, "must name a result");
      letter = letters_[tied];
      before_ += fmt::format("mov.b{} %{}, %{}; ", bits_of(*ir::register_type(letter)), tied, position);
    } else if (kind == "b") {
      own.name = fmt::format("tw_predicate{}", position);
      before_ += fmt::format(".reg .pred {}; ", own.name);
      if (!is_result) before_ += fmt::format("setp.ne.u32 {}, %{}, 0; ", own.name, position);
      if (is_result) after_ += fmt::format("selp.u32 %{}, 1, 0, {}; ", position, own.name);
    } else if (kind == "n") {
      const bool is_known = !is_result && is_integer(own.operand->type.storage()) && ir::constant_bits(own.operand);
      require(is_known, "needs an integer constant");
      own.name = format_scalar(own.operand->type.storage(), *ir::constant_bits(own.operand));
      letter = 'l';
    } else {
      if (!kind.empty()) letter = kind == "c" ? 'h' : kind.front();
      require(kind.size() == 1 && ir::register_type(letter), "is none of b, c, h, r, l, f, d and n");
    }
    require(bits_of(*ir::register_type(letter)) >= own.bits, fmt::format("is too narrow for {} bits", own.bits));
    letters_ += letter;
  }

  std::string substituted(std::string_view rest) const {
    std::string text;
    const auto accept = [&](char wanted) {
      const bool is_next = rest.starts_with(wanted);
      if (is_next) rest.remove_prefix(1);
      return is_next;
    };
    while (!rest.empty()) {
      if (!accept('$')) {
        text.append(rest.front() == '%' ? 2 : 1, rest.front());
        rest.remove_prefix(1);
      } else if (accept('$')) {
        text += '$';
      } else {
        const bool is_braced = accept('{');
        const int position = take_number(rest);
        if (position < 0 || position >= count(registers_) || (is_braced && !accept('}'))) {
          fail_at(emit_.loc(), "a '$' in the inline PTX must name one of $0 to ${}, or be doubled",
                  count(registers_) - 1);
        }
        text += registers_[position].name;
      }
    }
    return text;
  }

  const Emitter& emit_;
  std::vector<Register> registers_;
  std::string letters_;
  std::string before_;
  std::string after_;
};

}  // namespace

ir::Values inline_ptx(Emitter& emit, const InlinePtx& ptx, ir::Values operands) {
  if (ptx.pack < 1 || ptx.pack > kLargestPack) {
    fail_at(emit.loc(), "the pack of inline PTX is from 1 to {}, not {}", kLargestPack, ptx.pack);
  }
  if (ptx.results.empty()) fail_at(emit.loc(), "inline PTX needs at least one result");
  operands = emit.broadcast_together(std::move(operands));
  std::vector<ir::Type> results;
  results.reserve(ptx.results.size());
  for (const DType type : ptx.results)
    results.push_back({type, operands.empty() ? ir::Shape{} : operands[0]->type.shape});
  ir::Attrs attrs = Translator(emit, registers_of(emit, ptx, operands)).translate(ptx);
  return emit.create(ir::OpKind::InlinePtx, std::move(attrs), std::move(operands), results, {});
}

}  // namespace tw::front
