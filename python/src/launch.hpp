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

// `arch` is a GPU's, such as 90, or 0 for the device that takes the host's tensors.

/// Compiles again, by default for the launch's device. Gives each stage's output and the resources that the kernel
/// takes.
nb::dict inspect(const Launch& launch, std::optional<int> arch);

/// Touches no GPU. Returns the threads and the shared bytes of a block, and a function that leaves the binary in the
/// caches, or None if it is there.
nb::tuple compile_ahead(const Launch& launch, int arch);

/// The positions of the arguments that the kernel may read, and of those that it may write.
nb::tuple effects_of(const Launch& launch);

}  // namespace tw::python
