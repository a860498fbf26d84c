#include "runtime/kernel/promises.hpp"

#include <algorithm>

#include "support/report.hpp"

namespace tw::runtime {

Promises::Promises(const Signature& signature, const ir::Function& function, const std::vector<Promise>& promises) {
  for (int index = 0; index < signature.size(); ++index) {
    const ir::Param& param = function.params[index];
    const auto declared = static_cast<Bits>(std::max(param.multiple_of, 1));
    terms_.push_back({.multiple_of = declared & -declared,
                      .is_pointer = signature.parameters()[index].kind == Parameter::Kind::Pointer,
                      .unaliased = param.noalias});
  }
  for (const Promise& promise : promises) {
    const int index = signature.index_of(promise.name);
    const DType type = *signature.parameters()[index].dtype;
    Terms& terms = terms_[index];
    if (promise.dtype.value_or(type) != type) {
      signature.reject(index,
                       fmt::format("{} is promised, but its type is {}", name_of(*promise.dtype), name_of(type)));
    }
    if (!is_power_of_two(promise.multiple_of)) {
      signature.reject(index, fmt::format("multiple_of must be a power of two, not {}", promise.multiple_of));
    }
    terms.multiple_of = std::max<Bits>(terms.multiple_of, promise.multiple_of);
    terms.facts |= (promise.is_one ? facts_of(1) : 0) | (promise.is_zero ? facts_of(0) : 0) |
                   (promise.is_positive ? kIsPositive : 0);
    terms.unaliased |= promise.unaliased;
    if (!terms.is_pointer && (promise.unaliased || (is_float(type) && (terms.facts != 0 || terms.multiple_of > 1)))) {
      signature.reject(index, fmt::format("that cannot be promised of a scalar {}", name_of(type)));
    }
    const bool is_zero = (terms.facts & kIsZero) != 0;
    if ((is_zero && (terms.facts & kIsPositive) != 0) || ((terms.facts & kIsOne) != 0 && terms.multiple_of > 1)) {
      signature.reject(index, "no value keeps all of its promises");
    }
  }
  for (int index = 0; index < signature.size(); ++index) {
    Terms& terms = terms_[index];
    if (!terms.is_pointer) continue;
    terms.multiple_of = std::max<Bits>(terms.multiple_of, size_of(*signature.parameters()[index].dtype));
  }
}

Knowledge Promises::knowledge() const {
  constexpr FactSet kMultiples = kMultipleOf2 | kMultipleOf4 | kMultipleOf8 | kMultipleOf16;
  Knowledge knowledge{{}, [terms = terms_](int a, int b) { return terms[a].unaliased || terms[b].unaliased; }};
  for (const Terms& terms : terms_) knowledge.known.push_back(terms.facts | (facts_of(terms.multiple_of) & kMultiples));
  return knowledge;
}

void Promises::check(const Signature& signature, const Arguments& arguments) const {
  for (int index = 0; index < count(terms_); ++index) {
    const Terms& terms = terms_[index];
    const Bits value = arguments.values[index];
    const auto broken = [&](std::string_view promised) {
      const std::string given = terms.is_pointer ? fmt::format("the address {:#x}", value)
                                                 : format_scalar(*signature.parameters()[index].dtype, value);
      signature.reject(index, fmt::format("{} breaks the promise that it is {}", given, promised));
    };
    const int missing = terms.facts & ~facts_of(value);
    if ((missing & kIsOne) != 0) broken("1");
    if ((missing & kIsZero) != 0) broken("0");
    if ((missing & kIsPositive) != 0) broken("positive");
    if ((value & (terms.multiple_of - 1)) != 0) broken(fmt::format("a multiple of {}", terms.multiple_of));
    if (terms.unaliased && value != 0) check_unaliased(signature, arguments, index);
  }
}

void Promises::check_unaliased(const Signature& signature, const Arguments& arguments, int index) const {
  for (int other = 0; other < count(terms_); ++other) {
    if (other == index || !terms_[other].is_pointer) continue;
    const bool both_bounded = arguments.extents[index].state == Extent::State::Bounded &&
                              arguments.extents[other].state == Extent::State::Bounded;
    if (both_bounded ? !arguments.are_disjoint(index, other) : arguments.values[index] == arguments.values[other]) {
      signature.reject(index, fmt::format("it overlaps '{}', which breaks the promise that it is unaliased",
                                          signature.parameters()[other].name));
    }
  }
}

}  // namespace tw::runtime
