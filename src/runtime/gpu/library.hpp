#pragma once

#include <dlfcn.h>

namespace tw::runtime {

/// Points `function` at a symbol of a library from dlopen, and tells whether there is one.
template <class Function>
bool resolve(void* library, const char* symbol, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, symbol));
  return function != nullptr;
}

}  // namespace tw::runtime
