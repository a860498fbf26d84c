#pragma once

#include <gmock/gmock.h>

#include "helpers/sandbox.hpp"

namespace tw::tool {

/// Runs the real tool in a folder of its own, which also has examples/ and build/tilewright.
class Tool : public testing::Test {
 protected:
  struct Outcome {
    int status;
    std::string out;
    std::string err;
  };

  Tool();

  Outcome shell(const std::string& command) const;
  Outcome tool(const std::string& words) const { return shell("build/tilewright " + words); }

  /// Expects that status, and `message` within standard error.
  void expect_failure(const std::string& words, int status, const std::string& message) const;

  /// What --print shows of `value` when it is given to a kernel that takes a `type` pointer and does nothing.
  std::string shown(const std::string& type, const std::string& value, const std::string& more = "") const;

  void write(const std::string& name, const std::string& bytes) const;
  std::string read(const std::string& name) const;

 private:
  test::Sandbox sandbox_;
};

}  // namespace tw::tool
