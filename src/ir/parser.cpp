#include <unordered_map>

#include "ir/scanner.hpp"
#include "ir/spelling.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "support/nesting.hpp"

namespace tw::ir {
namespace {

class Parser {
 public:
  Parser(const SourceFile& file, Function& function) : in_(file), function_(function) {}

  void run() {
    skip_lines();
    function_.loc = in_.loc();
    in_.expect("kernel");
    function_.name = in_.quoted();
    in_.expect("(");
    if (in_.peek() != ")") list([&] { parameter(); });
    in_.expect(")");
    block(function_.body());
    skip_lines();
    if (!in_.peek().empty()) in_.fail("the end of the text");
  }

 private:
  struct Name {
    std::string_view text;
    Loc loc;
  };

  void skip_lines() {
    while (in_.accept("\n")) continue;
  }

  void list(const std::function<void()>& item) {
    do {
      item();
    } while (in_.accept(","));
  }

  Name name() {
    if (!in_.peek().starts_with('%')) in_.fail("a value such as %0");
    const Loc loc = in_.loc();
    return {in_.take(), loc};
  }

  void define(const Name& name, Value* value) {
    if (!values_.emplace(name.text, value).second) fail_at(name.loc, "{} is defined twice", name.text);
  }

  Values uses() {
    Values used;
    list([&] {
      const Name use = name();
      const auto found = values_.find(use.text);
      if (found == values_.end()) fail_at(use.loc, "{} is not defined", use.text);
      used.push_back(found->second);
    });
    return used;
  }

  std::vector<int> bracketed_numbers() {
    std::vector<int> numbers;
    in_.expect("[");
    if (in_.peek() != "]") list([&] { numbers.push_back(in_.number<int>()); });
    in_.expect("]");
    return numbers;
  }

  Type type() {
    const std::optional<DType> dtype = parse_dtype(in_.peek());
    if (!dtype || is_complex(*dtype)) in_.fail("a type");
    in_.take();
    Type result{*dtype};
    while (in_.accept("*")) ++result.indirection;
    if (in_.peek() == "[") result.shape = bracketed_numbers();
    return result;
  }

  void argument(Block& owner) {
    const Name declared = name();
    in_.expect(":");
    define(declared, function_.add_argument(owner, type()));
  }

  void parameter() {
    argument(function_.body());
    Param& param = function_.params.emplace_back(Param{in_.quoted()});
    param.noalias = in_.accept("noalias");
    if (in_.accept_key("divisor")) param.multiple_of = in_.number<int>();
  }

  void block(Block& owner) {
    const Nesting nesting(in_.loc());
    in_.expect("{");
    for (skip_lines(); in_.peek() != "}" && in_.peek() != "yield"; skip_lines()) {
      owner.ops.push_back(operation());
      owner.ops.back()->parent = &owner;
    }
    if (in_.accept("yield")) owner.yields = uses();
    skip_lines();
    in_.expect("}");
  }

  bool attribute(Attrs& attrs) {
    if (in_.accept("exact")) return attrs.exact = true;
    if (in_.accept("reverse")) return attrs.reverse = true;
    if (in_.accept("tf32")) return attrs.allow_tf32 = true;
    if (in_.accept("volatile")) return attrs.is_volatile = true;
    if (in_.accept("hex")) return attrs.hex = true;
    if (in_.accept("template")) return attrs.is_template = true;
    if (in_.accept_key("divisor") || in_.accept_key("bits") || in_.accept_key("pack")) {
      attrs.bits = in_.number<Bits>();
    } else if (in_.accept_key("text")) {
      attrs.text = in_.quoted();
    } else if (in_.accept_key("constraints")) {
      attrs.constraints = in_.quoted();
    } else if (in_.accept_key("order")) {
      attrs.order = bracketed_numbers();
    } else if (in_.accept_key("axis")) {
      attrs.axis = in_.number<int>();
    } else if (in_.accept_key("code")) {
      attrs.code = in_.number<int>();
    } else if (in_.accept_key("kind")) {
      attrs.atomic = in_.word<AtomicKind>(spelling::kAtomicKinds, "a kind of atomic");
    } else if (in_.accept_key("memory")) {
      attrs.memory_order = in_.word<MemoryOrder>(spelling::kMemoryOrders, "a memory order");
    } else if (in_.accept_key("scope")) {
      attrs.scope = in_.word<MemoryScope>(spelling::kMemoryScopes, "a scope");
    } else if (in_.accept_key("cache")) {
      attrs.cache = in_.word<CacheHint>(spelling::kCacheHints, "a cache hint");
    } else if (in_.accept_key("hint")) {
      attrs.hint = in_.word<Hint>(spelling::kHints, "a hint");
    } else {
      return false;
    }
    return true;
  }

  /// `at` stands where the value was written, before its type.
  static Bits constant(Scanner at, DType type) {
    if (at.peek().starts_with("0x")) return at.number<Bits>(2, 16);
    if (type == boolean) return at.word<Bits>(std::array{"false", "true"}, "true or false");
    if (type == f32) return from_double(type, at.number<float>());
    if (is_float(type)) return from_double(type, at.number<double>());
    return is_signed(type) ? static_cast<Bits>(at.number<std::int64_t>()) : at.number<Bits>();
  }

  Op* operation() {
    Op& op = *function_.make_op(OpKind::Elementwise, {}, {}, {}, in_.loc());
    std::vector<Name> results;
    if (in_.peek().starts_with('%')) {
      list([&] { results.push_back(name()); });
      in_.expect("=");
    }
    if (const std::optional<Fn> fn = find_fn(in_.peek())) {
      op.attrs.fn = *fn;
      in_.take();
    } else {
      op.kind = in_.word<OpKind>(spelling::kOpKinds, "an operation");
    }
    const Scanner at_constant = in_;
    if (op.kind == OpKind::Const) in_.take();
    if (in_.peek().starts_with('%')) op.operands = uses();
    while (attribute(op.attrs)) continue;
    for (int i = 0; i < count(results); ++i) {
      in_.expect(i == 0 ? ":" : ",");
      define(results[i], function_.add_result(op, type()));
    }
    if (op.kind == OpKind::Const && !results.empty())
      op.attrs.bits = constant(at_constant, op.result()->type.storage());
    while (in_.peek() == "(" || in_.peek() == "{") region(op);
    return &op;
  }

  void region(Op& op) {
    Block& inner = *op.regions.emplace_back(function_.make_block());
    inner.parent = &op;
    if (in_.accept("(")) {
      list([&] { argument(inner); });
      in_.expect(")");
    }
    block(inner);
  }

  Scanner in_;
  Function& function_;
  std::unordered_map<std::string_view, Value*> values_;  ///< Scopes are left to the verifier.
};

}  // namespace

Function parse(std::string text, std::string path) {
  Function function;
  function.sources = {std::make_shared<const SourceFile>(SourceFile{std::move(path), std::move(text)})};
  Parser(*function.sources.front(), function).run();
  if (const std::optional<Violation> violation = find_violation(function)) fail_at(violation->loc, violation->rule);
  return function;
}

}  // namespace tw::ir
