#include "runtime/plans/describer.hpp"

#include "runtime/devices/views.hpp"
#include "support/hash.hpp"

namespace tw::runtime {

void Wording::text(std::string_view name, std::string_view value) {
  constexpr std::size_t kLongest = 80;
  if (value.empty()) return;
  const std::string shown = value.size() <= kLongest
                                ? fmt::format("\"{}\"", value)
                                : fmt::format("a text of {} bytes with the hash {:.8}", value.size(), digest(value));
  operands.push_back(details.emplace_back(Detail{std::string(name), shown}));
}

void Wording::tensor(std::string_view name, const TensorView& view) {
  std::string sizes = tw::to_string(view.shape());
  if (!view.is_contiguous()) sizes += " with the strides " + tw::to_string(view.strides());
  if (const auto excess = reinterpret_cast<std::uintptr_t>(view.data()) % 16; excess != 0) {
    sizes += fmt::format(" at {} bytes past a multiple of 16", excess);
  }
  operands.push_back(details.emplace_back(Detail{std::string(name), std::string(name_of(view.dtype())), sizes}));
}

void Wording::number(std::string_view name, const Constant& value) {
  const Constant::Kind kind = value.kind();
  const char* words = kind == Constant::Kind::Real ? "a real number" : "an integer";
  details.push_back({std::string(name), kind == Constant::Kind::Bool ? "a bool" : words});
}

}  // namespace tw::runtime
