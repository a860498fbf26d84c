#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "tilewright/error.hpp"

namespace tw {

struct SourceFile {
  std::string path;
  std::string text;
};

/// A place in a source file, counted from 1. Whoever holds one keeps the file alive (see ir::Function::sources).
struct Loc {
  const SourceFile* file = nullptr;
  int line = 0;
  int column = 0;  ///< In characters, not bytes.
};

/// One line of a file, counted from 1, without its ending.
std::string_view line_of(std::string_view text, int line);

/// "FILE:LINE:COLUMN".
std::string to_string(const Loc& loc);

/// Throws a KernelError that shows the source line with a caret under `loc`.
[[noreturn]] void fail_at(const Loc& loc, std::string_view cause);

template <class First, class... Rest>
[[noreturn]] void fail_at(const Loc& loc, fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest) {
  fail_at(loc, fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...));
}

/// Throws an InternalError.
[[noreturn]] void internal_error(std::string_view what);

/// Checks an invariant of the library itself, in every build.
inline void ensure(bool invariant, const char* what) {
  if (!invariant) internal_error(what);
}

}  // namespace tw
