#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace tw::python {

namespace nb = nanobind;

/// A static one of these adds a submodule to `tilewright._core`.
struct Submodule {
  using Define = void(nb::module_& module);
  Submodule(const char* name, Define* define);
};

/// Something that the package's Python source defines. It is never released, so a static variable can keep it.
nb::handle from_package(const char* module, const char* name);

/// For messages: "list", "torch.dtype".
std::string class_of(nb::handle object);

/// Bytes that are no UTF-8, as a path or a source line may hold, are replaced.
nb::str to_str(std::string_view text);

}  // namespace tw::python
