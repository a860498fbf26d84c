#pragma once

#include <functional>
#include <string>

namespace tw::test {

/// The message of the tw::Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

}  // namespace tw::test
