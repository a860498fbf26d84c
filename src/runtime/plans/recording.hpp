// The one shape of a plan. An operator's call, a user's Plan and a graph on the host are each recorded as a list of
// steps, whose addresses count from *sources*: the workspace, and the call's tensors and numbers.
#pragma once

#include "runtime/compile/batch.hpp"

namespace tw::runtime {

inline constexpr std::size_t kWorkspaceSource = 0;

struct Step {
  enum class Kind : std::uint8_t {
    Launch,
    Clear,  ///< The values are an address and a number of bytes.
    Copy,   ///< They are where to, where from, and a number of bytes.
  };
  struct Relocation {
    std::size_t value;
    std::size_t source;
  };

  Kind kind = Kind::Launch;
  std::vector<Bits> values;
  std::vector<Extent> extents;
  std::vector<Relocation> relocations;  ///< Each adds a source to a value, and to its extent.

  GridSize grid{};
  int multiprocessors = 0;
  std::optional<Kernel> kernel;  ///< An operator's stays in its context while a plan holds it.
  std::shared_ptr<Program> program;
  const Executable* executable = nullptr;
  Knowledge knowledge;  ///< Until there is an executable: what it may take for granted.
};

struct ByteRange {
  Bits first = 0;
  Bits end = 0;

  bool contains(Bits address) const { return first <= address && address < end; }
  bool overlaps(const ByteRange& other) const { return first < other.end && other.first < end; }
  // NOLINTNEXTLINE(modernize-use-nullptr): the check takes the implied 0 for a pointer.
  auto operator<=>(const ByteRange&) const = default;
};

/// Once it is prepared it never changes, and threads may share it.
class Recording {
 public:
  /// Compiles and loads the kernels, on all cores.
  void prepare(Backend& backend);
  /// The same with no compile: a variant in memory or in a bundle may stand in. Returns the first program that has
  /// none, or null.
  const Program* prepare_from_ready(Backend& backend);
  /// Adds what is missing to `batch`, and keeps the programs for the life of their context.
  void warm_up(Backend& backend, CompileBatch& batch) const;

  /// Throws a CallError if `given` is too small or misaligned. Returns whether it serves.
  bool takes(const Workspace& given) const;
  /// Sets the workspace's source. With none given it takes memory in stream order, which a CUDA graph can capture.
  void queue(const Stream& stream, std::span<Bits> sources, const Workspace& given) const;
  /// For one with no other source.
  void queue(const Stream& stream, const Workspace& given = {}) const {
    Bits workspace = 0;
    queue(stream, {&workspace, 1}, given);
  }

  bool is_valid_in(const ContextState& context) const { return epoch == 0 || epoch == context.epoch(); }

  std::vector<Step> steps;
  std::size_t workspace_bytes = 0;
  /// It is not the plan that the caller has sized its workspace for.
  bool is_stand_in = false;
  /// A choice in it is to be made again next time.
  bool is_provisional = false;
  /// Unless 0, the only one of its context in which it is the best that can be had.
  std::uint64_t epoch = 0;

  /// For a Plan or a Graph: the tensors that are at no source.
  std::vector<ByteRange> own_memory;
  std::vector<Arg> used_tensors;

 private:
  void run(const Stream& stream, std::span<const Bits> sources) const;
};

}  // namespace tw::runtime
