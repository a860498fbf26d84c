#include "ops/sources.hpp"

#include "support/diagnostics.hpp"

namespace tw::ops {
namespace {

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

constexpr EmbeddedFile kFiles[] = {
#include "embedded_kernels.inc"
};

}  // namespace

Module library_module(std::string_view file, Constants constants) {
  for (const auto& [name, text] : kFiles) {
    if (name == file)
      return Module::parse(std::string(text), std::move(constants), fmt::format("<tilewright>/{}", name));
  }
  internal_error(fmt::format("the library has no kernel file {}", file));
}

}  // namespace tw::ops
