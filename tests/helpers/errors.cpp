#include "helpers/errors.hpp"

#include "tilewright/error.hpp"

namespace tw::test {

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace tw::test
