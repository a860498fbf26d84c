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

/// Compiles again, and gives each stage's output and the resources that the kernel takes.
nb::dict inspect(const Launch& launch);

}  // namespace tw::python
