#pragma once

#include <array>
#include <deque>
#include <functional>
#include <unordered_map>

#include "cuda/target.hpp"
#include "cuda/thread/thread_ir.hpp"

namespace tw::cuda::thread {

inline Operand imm32(std::int64_t value) { return Operand::immediate(i32, static_cast<Bits>(value)); }
inline Operand imm64(std::int64_t value) { return Operand::immediate(i64, static_cast<Bits>(value)); }
inline Operand imm_u32(std::int64_t value) { return Operand::immediate(u32, static_cast<Bits>(value)); }

/// Appends thread IR. Arithmetic is folded and numbered, so asking twice for a value costs nothing. That takes
/// registers for constants: a variable must not be an operand both before and after an assignment in one scope.
class Builder {
 public:
  using Action = std::function<void()>;
  using Key = std::array<Bits, 6>;
  using Site = int;

  Builder(Kernel& kernel, const Target& target);
  explicit Builder(Kernel& kernel) : Builder(kernel, Target::of(kernel.arch)) {}

  /// Moves the code into the kernel, less what nothing reads.
  void finish();

  Kernel& kernel() const { return kernel_; }
  const Target& target() const { return target_; }
  const Loc& loc() const { return loc_; }
  void set_loc(const Loc& loc) { loc_ = loc; }

  Operand fresh(DType type) { return {type, kernel_.registers++, 0}; }
  Operands fresh(DType type, int number);
  void emit(Instr instr);

  /// A new register that holds `value`, to be assigned to or to outlast an assignment.
  Operand variable(Operand value);
  void assign(Operand variable, Operand value);

  Operand compute(ir::Fn fn, Operands operands, DType result);
  /// The result has the type of `a`, or is bool for a comparison. An integer `b` takes the type of `a`.
  Operand apply(ir::Fn fn, Operand a, Operand b);
  Operand apply(ir::Fn fn, Operand a, std::int64_t b) { return apply(fn, a, Operand::immediate(a.type, b)); }
  Operand both(Operand a, Operand b) { return apply(ir::Fn::And, a, b); }
  Operand either(Operand a, Operand b) { return apply(ir::Fn::Or, a, b); }
  Operand negation(Operand a) { return compute(ir::Fn::Not, {a}, a.type); }
  Operand select(Operand condition, Operand a, Operand b) { return compute(ir::Fn::Select, {condition, a, b}, a.type); }
  Operand cast(Operand a, DType to) { return a.type == to ? a : compute(ir::Fn::Cast, {a}, to); }
  Operand bitcast(Operand a, DType to) { return a.type == to ? a : compute(ir::Fn::Bitcast, {a}, to); }

  Operand special(Special which) { return numbered({.opcode = Opcode::Special, .special = which}, u32); }
  Operand param(int index) { return numbered({.opcode = Opcode::Param, .index = index}, kernel_.params[index]); }
  Operand buffer_address(int index) { return numbered({.opcode = Opcode::BufferAddress, .index = index}, u32); }

  /// One word from its parts, lowest first, and back.
  Operand pack(const Operands& parts);
  Operands unpack(Operand word, DType part);

  /// For a value of any type.
  Operand shuffle(Opcode opcode, Operand value, Operand lanes);

  void branch(Operand condition, const Action& then, const Action& otherwise = {});
  void loop(const Action& body);
  /// Runs `body` with each i64 from 0 to below `count`.
  void for_loop(Operand count, const std::function<void(Operand)>& body);
  void break_if(Operand condition);

  /// Leaves a place to which `at_site` can add code later. What is made there is valid wherever the place dominates.
  Site mark_site();
  void at_site(Site site, const Action& action);

  /// A table like that of the numbering, for the caller's own keys: an entry lasts as long as its scope.
  const Operand* recall(const Key& key) const;
  void remember(const Key& key, Operand value) { scopes_.back()[key] = value; }
  /// The first word of such a key.
  static constexpr Bits kCallerKey = ~Bits{0};

 private:
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };
  using Scope = std::unordered_map<Key, Operand, KeyHash>;
  static constexpr Bits kPartKey = kCallerKey - 1;
  static constexpr Bits kPairKey = kCallerKey - 2;

  /// How a narrow value, or an f32 on its way to one, came about.
  struct Origin {
    enum class Kind : std::uint8_t {
      Part,        ///< At `position` in the word `a`.
      Masked,      ///< The word `a` and the constant `b`.
      Set,         ///< `fn` of the Masked `a` and the constant `b`.
      Shifted,     ///< The word `a`, `position` bits down.
      Truncated,   ///< An integer that is the bits at `position` in the word `a`.
      Rounded,     ///< From the f32 `a`.
      Widened,     ///< From the narrow `a`.
      Arithmetic,  ///< `fn` of `a` and `b`.
    };
    Kind kind;
    Operand a;
    Operand b;
    ir::Fn fn = ir::Fn::Add;
    int position = 0;
  };

  Operand numbered(Instr instr, DType result);
  Code nested(const Action& action);
  Operand remainder(Operand dividend, Operand divisor);

  // builder_words.cpp
  std::optional<Operand> compute_together(Operand low, Operand high);
  const Origin* origin_of(Operand value, Origin::Kind kind) const;
  std::optional<Operand> narrow_form(Operand wide, DType type) const;
  void note_bits_of_word(ir::Fn fn, Operand first, Operand last, Operand result);
  Operand as_floats(Operand bits, DType type);
  Operand widen(Operand value);
  Operand round(Operand wide, DType type);
  Operand compute_halves(ir::Fn fn, Operand a, Operand b);
  Operand part_of(Operand word, DType part, int position);
  std::optional<Operand> repack(const Operands& parts);

  Kernel& kernel_;
  Target target_;
  Code* code_;
  std::deque<Code> sites_;
  std::vector<Scope> scopes_;
  std::unordered_map<int, Origin> origins_;
  /// Of each half that was computed: how. It may have the origin Part too.
  std::unordered_map<int, Origin> computed_halves_;
  Loc loc_;
  int emitted_ = 0;
};

}  // namespace tw::cuda::thread
