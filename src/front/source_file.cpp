#include "front/source_file.hpp"

#include <cstdio>

namespace tw::front {

SourceFile read_source(const std::string& path, std::size_t size, const Loc& wanted_at) {
  std::string text(size, '\0');
  std::FILE* stream = std::fopen(path.c_str(), "rbe");
  const bool is_read = stream != nullptr && std::fread(text.data(), 1, size, stream) == size;
  if (stream != nullptr) std::fclose(stream);
  if (!is_read) fail_at(wanted_at, "cannot read the file '{}'", path);
  return {path, std::move(text)};
}

}  // namespace tw::front
