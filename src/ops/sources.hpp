#pragma once

#include "tilewright/kernel.hpp"

namespace tw::ops {

/// A file of kernels/, such as "fill.tc", as it was when the library was built.
Module library_module(std::string_view file, Constants constants = {});

}  // namespace tw::ops
