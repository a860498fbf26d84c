#pragma once

#include <stdexcept>
#include <string>

#include "tilewright/export.hpp"

namespace tw {

/// The base of everything that the library throws. After any of these the library is still usable.
class TW_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A mistake in a kernel. `what()` is "FILE:LINE:COLUMN: error: cause", then the source line and a caret.
class TW_API KernelError : public Error {
 public:
  KernelError(const std::string& message, std::string file, int line, int column)
      : Error(message), file_(std::move(file)), line_(line), column_(column) {}

  const std::string& file() const { return file_; }
  int line() const { return line_; }
  int column() const { return column_; }

 private:
  std::string file_;
  int line_;
  int column_;
};

/// A mistake in a call: the message names the argument, what was given and what fits.
class TW_API CallError : public Error {
 public:
  using Error::Error;
};

/// A fault of the driver or the toolchain: the message includes its log.
class TW_API BackendError : public Error {
 public:
  using Error::Error;
};

/// A bug in the library: the message names the step that failed.
class TW_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace tw
