#pragma once

#include "cpu/isa.hpp"
#include "runtime/kernel/specializer.hpp"
#include "runtime/plans/operands.hpp"

namespace tw::runtime {

/// Which of an operator's plans is wanted. All but the first stand in where nothing can be compiled.
struct Attempt {
  /// Those to plan for. A bundle holds the kernels for the machine that saved it.
  int multiprocessors = 0;
  /// Unless 0, one of the operator's own runners-up.
  int alternative = 0;
  /// The kernels depend only on types, ranks and options, and take nothing for granted of their arguments.
  bool is_general = false;
  /// The CPU's instructions to plan for, if they are not the host's.
  std::optional<cpu::Isa> isa{};
};

/// That of the operator which this thread is planning, or else the first.
Attempt current_attempt(Device device);

/// While it lives, what this thread queues is recorded and does not run.
class Recorder {
 public:
  /// Addresses within `operands` count from them. An operator has an attempt, and reaches no other memory.
  Recorder(const Stream& stream, const Operands* operands, std::optional<Attempt> attempt = {});

  const Operands* operands() const { return operands_; }
  const std::optional<Attempt>& attempt() const { return attempt_; }
  /// The one that it has replaced, or null.
  Recorder* outer() const { return outer_; }
  Recording& recording() { return recording_; }

  void add_launch(const Stream& stream, const Kernel& kernel, const Specialization& specialization,
                  const Executable* loaded, const Launch& launch, std::span<const Arg> args);
  /// Its addresses are real ones.
  void add(const Stream& stream, Step step);

 private:
  friend class Reservation;
  std::optional<std::size_t> source_of(Bits address, const Extent& extent) const;

  Stream stream_;
  const Operands* operands_;
  std::optional<Attempt> attempt_;
  Recorder* outer_ = this_thread.recorder;
  Override<Recorder*> installed_{this_thread.recorder, this};
  Recording recording_;
  std::size_t reserved_ = 0;
};

/// Part of the workspace of what this thread is recording, for the steps that are recorded while this lives. Its
/// address is an imagined one, on 256 bytes; the real one is on 16.
class Reservation {
 public:
  explicit Reservation(std::size_t bytes);
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() { recorder_.reserved_ = before_; }

  /// Null if there are no bytes.
  std::byte* data() const { return data_; }

 private:
  Recorder& recorder_ = *this_thread.recorder;
  std::size_t before_ = recorder_.reserved_;
  std::byte* data_ = nullptr;
};

/// The work of a Plan or a Graph, prepared. It keeps the tensors that it uses, and is not affected by a warm-up.
Recording record_work(const Stream& stream, const Operands* operands, const std::function<void()>& work);

// These are recorded if this thread is recording. The tensors are contiguous.
void queue_clear(const Stream& stream, const TensorView& tensor);
void queue_copy(const Stream& stream, const TensorView& to, const TensorView& from);

/// Throws a CallError if this thread is recording. `what` is a wait, or other work that a step cannot stand for.
void refuse_if_recording(std::string_view what);

}  // namespace tw::runtime
