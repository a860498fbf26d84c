#pragma once

#include <gmock/gmock.h>

#include "front/tilec/tilec.hpp"
#include "helpers/devices.hpp"

namespace tw::test {

/// The one kernel of `source`, whose file is called k.tc.
ir::Function lower(const std::string& source, const tilec::SourceOptions& options = {});

/// The message for the first mistake in `source`, or "no error".
std::string mistake_in(const std::string& source, const tilec::SourceOptions& options = {});

/// Takes the kernel through the CUDA back end and NVRTC, which throw if they fail. It needs no GPU.
void compile_for_gpus(const std::string& source);

/// A folder that is removed with what it holds.
class Folder {
 public:
  Folder();
  ~Folder();

  /// Makes any folders on the way, and returns the full path.
  std::string write(const std::string& name, const std::string& text) const;
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace tw::test
