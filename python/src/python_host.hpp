#pragma once

#include "front/triton/host.hpp"
#include "module.hpp"

namespace tw::python {

/// Passes the front end's questions to a `Translator` of _values.py. That owns the kernel that owns this, and a
/// reference from here would make a cycle that Python cannot see.
class PythonHost final : public triton::Host {
 public:
  explicit PythonHost(nb::handle translator) : translator_(translator) {}

  std::optional<std::string> attribute(int object, std::string_view name) const override;
  std::string call(int object, const std::vector<Constant>& positional, const Constants& named) const override;
  SourceFile source(int function) const override;

 private:
  nb::object to_python(const Constant& constant) const;

  nb::handle translator_;
};

}  // namespace tw::python
