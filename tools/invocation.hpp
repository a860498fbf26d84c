#pragma once

#include <functional>

#include "commands.hpp"
#include "npy.hpp"
#include "values.hpp"

namespace tw::tool {

/// The kernel that a command line names, with its arguments parsed.
class Invocation {
 public:
  explicit Invocation(const KernelRequest& request);

  const Kernel& kernel() const { return *kernel_; }
  bool has_arguments() const { return !values_.empty(); }

  /// Sets the arguments. `make_buffer` provides the memory for each that is a buffer.
  Call bind(const std::function<TensorView(const std::string& name, const BufferValue&)>& make_buffer) const;

  /// The same with each buffer at an address of its own that is never touched.
  Call bind_without_memory() const;

  /// The value of --grid, whose expressions may use the numbers among the arguments, the definitions and `config`.
  Grid grid(const std::string& text, const Config& config) const;

 private:
  /// Throws if a mistake in Tile-C comes from an argument that was meant as a macro, or a macro meant as an argument.
  void blame_arguments(const KernelRequest& request, const KernelError& error) const;

  Constants constants_;
  std::vector<std::pair<std::string, Value>> values_;
  std::optional<Kernel> kernel_;
};

Constants constants_of(const Assignments& defines);

/// The type and shape of a buffer, and the bytes of one that comes from a file, unless `header_only`.
Array array_of(const BufferValue& buffer, bool header_only);

/// Writes to standard output, and throws if that fails.
void print(std::string_view text);

}  // namespace tw::tool
