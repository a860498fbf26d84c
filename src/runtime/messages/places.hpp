// How reports speak of places in a kernel's arguments.
#pragma once

#include "passes/bounds.hpp"

namespace tw::runtime {

struct Pointee {
  std::string name;  ///< Of the parameter.
  int bytes = 0;     ///< Of an element; 0 if the parameter is no pointer.
};

/// One for each parameter.
using Pointees = std::vector<Pointee>;
Pointees pointees_of(const ir::Function& function);

/// "index 5 of 'x'", for an offset in bytes from where the argument points.
std::string name_of_place(const Pointee& pointee, std::int64_t offset);

/// "index 633 of 'samples', which has 577 elements", for an access of `width` bytes.
std::string describe(const passes::StrayAccess& access, int width, const Pointees& pointees);

}  // namespace tw::runtime
