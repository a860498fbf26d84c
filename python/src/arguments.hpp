#pragma once

#include <vector>

#include "framework.hpp"
#include "tilewright/kernel.hpp"

namespace tw::python {

/// The arguments of one launch. What is not a number, a string, a tuple or a tensor goes to `translate`, which is
/// `Translator.argument` of _values.py or does as that does.
class Arguments {
 public:
  Arguments(nb::handle translate, std::size_t expected) : translate_(translate) { args_.reserve(expected); }

  void add(nb::handle value, std::string_view name, bool is_constexpr);
  /// An address, or a tensor whose memory is read as that type, whatever its own is.
  void add_pointer(nb::handle value, std::string_view name, DType pointee);
  void add(Arg arg) { args_.push_back(std::move(arg)); }

  /// After the last `add`: the framework's current stream on `device`, or else where the tensors live.
  Stream finish(std::optional<Device> device = {});

  std::span<const Arg> args() const { return args_; }

  bool has_read_only() const { return !read_only_.empty(); }
  /// Throws if the kernel may write a tensor that is read-only. It may compile.
  void check_writes(const Call& call) const;

  void hand_back(const Stream& stream) const {
    if (framework_ != nullptr) framework_->hand_back(stream);
  }

 private:
  Arg convert(nb::handle value, std::string_view name, bool is_constexpr);
  Arg convert_other(nb::handle value, std::string_view name, bool is_constexpr);
  Arg convert_tuple(nb::handle value, std::string_view name, bool is_constexpr);
  TensorView borrow(const Framework& framework, nb::handle tensor, std::string_view name);

  nb::handle translate_;
  std::vector<Arg> args_;
  const Framework* framework_ = nullptr;  ///< Of the first tensor on a GPU, or else of the first.
  std::optional<Device> device_;
  bool is_untraced_ = false;
  std::vector<nb::object> kept_;
  std::vector<std::string> read_only_;  ///< As the IR names them.
};

/// One to three integers.
Grid to_grid(nb::handle grid);

/// Empty for None.
std::optional<Device> to_device(nb::handle name);

/// That of the framework which the user has imported. Without a device, that framework's current one.
Stream ambient_stream(std::optional<Device> device);

}  // namespace tw::python
