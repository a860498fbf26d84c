#include "runtime/context/key.hpp"

#include <bit>
#include <cstring>

namespace tw::runtime {

void Key::add_text(std::string_view text) {
  add(text.size());
  std::uint64_t word = 0;
  for (; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    add(word);
  }
  if (text.empty()) return;
  for (const unsigned char byte : text) word = word << 8 | byte;
  add(word);
}

void Key::add_constant(const Constant& constant) {
  using Kind = Constant::Kind;
  add(static_cast<std::uint64_t>(constant.kind()));
  switch (constant.kind()) {
    case Kind::None: return;
    case Kind::Bool:
    case Kind::Integer: return add(constant.integer());
    case Kind::Real: return add(std::bit_cast<std::uint64_t>(constant.real()));
    case Kind::Type: return add(static_cast<std::uint64_t>(constant.type()));
    case Kind::String:
    case Kind::Expression: return add_text(constant.string());
    case Kind::Tuple: break;
  }
  add(constant.items().size());
  for (const Constant& item : constant.items()) add_constant(item);
}

}  // namespace tw::runtime
