// A call, reduced to the key of its plan and the sources of that plan's addresses.
#pragma once

#include <bit>

#include "runtime/access.hpp"
#include "runtime/plans/recording.hpp"
#include "support/per_thread.hpp"

namespace tw::runtime {

/// Two calls have one key only if a plan for either is right for the other. It refers to the call's tensors and
/// numbers, and allocates nothing once the thread has met a call of its size.
class Operands {
 public:
  struct Tensor {
    const TensorView* view;
    ByteRange range;
    std::size_t source;
  };

  Operands(std::string_view subject, const Stream& stream);

  // What `Describer` asks of a sink. Only the order of the parts counts here.
  template <class T>
  void option(std::string_view /*name*/, T value) {
    if constexpr (std::is_floating_point_v<T>) {
      key().add(std::bit_cast<std::uint64_t>(value));
    } else {
      key().add(static_cast<std::uint64_t>(value));
    }
  }
  void count(std::size_t items) { key().add(items); }
  void text(std::string_view /*name*/, std::string_view value) { key().add_text(value); }
  void label(std::string_view name) { key().add_text(name); }
  void tensor(std::string_view name, const TensorView& view);
  void number(std::string_view name, const Constant& value);

  /// Completes the key with how the tensors overlap.
  void finish();

  Key& key() const { return parts_->key; }
  std::span<Bits> sources() const { return parts_->sources; }
  std::span<const Tensor> tensors() const { return parts_->tensors; }
  /// By its address. 0 if it is none of the call's.
  std::size_t source_of(const Constant& number) const;

 private:
  struct Parts {
    void clear();

    Key key;
    std::vector<Bits> sources;
    std::vector<Tensor> tensors;
    std::vector<std::pair<const Constant*, std::size_t>> numbers;
  };

  Spare<Parts> parts_;
  Bits alignment_mask_;
};

/// What a kernel is given for an operand's number. If that is the call's own, its plan takes it anew at each launch.
Arg number_argument(const Constant& number);

}  // namespace tw::runtime
