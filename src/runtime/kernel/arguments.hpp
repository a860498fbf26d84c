// Checks arguments against a signature, and answers a guard's questions about them.
#pragma once

#include "analysis/facts.hpp"
#include "ir/ir.hpp"
#include "tilewright/kernel.hpp"

namespace tw::runtime {

/// What is known of an argument beside its value. It has no initializers, so that arrays of it cost nothing to make.
struct Extent {
  enum class State : std::uint8_t { Unset, Bounded, Unbounded };
  State state;
  bool noalias;
  const Backend* owner;  ///< The device of a tensor, else null.
  Bits first_byte;
  Bits end_byte;
  FactSet hidden;  ///< What the kernel's author does not want it to be specialized on.
};

/// The arguments of one launch, in the order of the parameters.
struct Arguments {
  std::span<const Bits> values;
  const Extent* extents;
  std::int32_t longest_side = 1;  ///< Of the grid. What is prepared without one is for the usual, short ones.

  bool are_disjoint(int first, int second) const {
    const Extent& a = extents[first];
    const Extent& b = extents[second];
    if (a.state == Extent::State::Bounded && b.state == Extent::State::Bounded) {
      return a.end_byte <= b.first_byte || b.end_byte <= a.first_byte;
    }
    return (a.noalias || b.noalias) && values[first] != values[second];
  }

  FactSet facts(int param) const { return facts_of(values[param]) & ~extents[param].hidden; }
};

/// Facts about arguments that need not exist: those of a launch, or those that a caller promises.
struct Knowledge {
  std::vector<FactSet> known;
  std::function<bool(int, int)> are_disjoint;
  std::int32_t longest_side = INT32_MAX;

  FactSet facts(int param) const { return known[param]; }
};

Knowledge knowledge_of(const Arguments& arguments);

/// Whether `source`, an Arguments or a Knowledge, gives the very answers that `guard` holds.
template <class Source>
bool matches(const Guard& guard, const Source& source) {
  for (const Guard::Argument& argument : guard.arguments) {
    if ((source.facts(argument.param) & argument.asked) != argument.answers) return false;
  }
  for (const Guard::Pair& pair : guard.pairs) {
    if (source.are_disjoint(pair.first, pair.second) != pair.disjoint) return false;
  }
  for (const Guard::GridLimit& limit : guard.grid_limits) {
    if ((source.longest_side <= limit.programs) != limit.holds) return false;
  }
  return true;
}

class Signature {
 public:
  Signature(const ir::Function& function, const Constants& defaults);
  /// Of a kernel whose arguments give it its types. It only names things: nothing can be bound with it.
  Signature(std::string kernel_name, std::vector<Parameter> parameters);

  /// Keeps these facts about a parameter from the compiler.
  void hide(int index, FactSet facts) { details_[index].hidden = facts; }

  const std::string& kernel_name() const { return kernel_name_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  int size() const { return count(parameters_); }

  std::optional<int> find(std::string_view name) const;
  /// Throws a CallError that lists the parameters if there is none of that name.
  int index_of(std::string_view name) const;

  bool has_same_parameters(const Signature& other) const;

  /// "add(f32* z, i32 n)".
  std::string to_string() const;

  /// Checks `arg` against a parameter, and only if it fits sets `value` and `extent`.
  void bind(int index, const Arg& arg, Bits& value, Extent& extent) const;

  /// What `bind` makes those of. It keeps no tensor alive.
  Arg argument_for(int index, Bits value, const Extent& extent) const;

  /// Throws if there are more arguments than parameters.
  void check_count(std::size_t given) const;

  /// Sets every parameter: the leading ones to `args`, and those that are omitted to their defaults or to Unset.
  void bind_all(std::span<const Arg> args, Bits* values, Extent* extents) const;

  /// Throws unless every argument is set and every tensor is in memory that `backend` can reach.
  void check_complete(const Arguments& arguments, const Backend& backend) const;

  /// Throws a CallError that begins with the kernel and the parameter.
  [[noreturn]] void reject(int index, std::string_view cause) const;
  [[noreturn]] void reject_missing(int index) const;

 private:
  struct Details {
    bool noalias = false;
    bool points_at_pointers = false;
    FactSet hidden = 0;
    Bits default_value = 0;
    Extent default_extent{};
  };

  Bits scalar_value(int index, const Arg& arg) const;
  void check_pointer(int index, const Arg& arg) const;
  [[noreturn]] void reject_mismatch(int index, const Arg& arg) const;

  std::string kernel_name_;
  std::vector<Parameter> parameters_;
  std::vector<Details> details_;
};

}  // namespace tw::runtime
