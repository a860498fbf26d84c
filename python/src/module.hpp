#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "gil.hpp"

namespace tw::python {

namespace nb = nanobind;

/// A static one of these adds a submodule to `tilewright._core`.
struct Submodule {
  using Define = void(nb::module_& module);
  Submodule(const char* name, Define* define);
};

/// Something that the package's Python source defines, found at first use. A function's static variable would not do:
/// Python may switch threads while one is initialized, and the other thread would wait for it with the GIL held.
class FromPackage {
 public:
  constexpr FromPackage(const char* module, const char* name) : module_(module), name_(name) {}

  nb::handle get() const;
  template <class... Args>
  nb::object operator()(const Args&... args) const {
    return unless_exiting([&] { return get()(args...); });
  }

 private:
  const char* module_;
  const char* name_;
  mutable PyObject* found_ = nullptr;  ///< Never released.
};

/// For messages: "list", "torch.dtype".
std::string class_of(nb::handle object);

/// Bytes that are no UTF-8, as a path or a source line may hold, are replaced.
nb::str to_str(std::string_view text);

}  // namespace tw::python
