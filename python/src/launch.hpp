#pragma once

#include "module.hpp"
#include "tilewright/kernel.hpp"

namespace tw::python {

/// A launch that has not been made. It keeps none of its tensors alive.
struct Launch {
  Call call;
  Stream stream;
  Grid grid;
};

/// `launcher` is that of a `Binding` in _jit.py. Returns the CompiledKernel.
nb::object launch_with(nb::handle launcher, const nb::tuple& positional, const nb::dict& named, nb::handle grid);

/// Compiles again, and gives each stage's output and the resources that the kernel takes.
nb::dict inspect(const Launch& launch);

}  // namespace tw::python
