#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tilewright/constant.hpp"

namespace tw::runtime {

/// What a Memo finds a value by. Its parts carry their lengths, so no two sequences of them look alike.
class Key {
 public:
  void clear() { words_.clear(); }

  void add(std::uint64_t word) { words_.push_back(word); }
  void add_text(std::string_view text);
  void add_constant(const Constant& constant);

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(std::uint64_t)};
  }

 private:
  std::vector<std::uint64_t> words_;
};

}  // namespace tw::runtime
