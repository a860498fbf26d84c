// Loop nests over a tile. A subclass says what happens to each vector; this class chooses the vector axis and the
// lanes by trying them, and writes the loops round the zones of each row.
#pragma once

#include "cpu/lookahead.hpp"

namespace tw::cpu {

class Nest {
 public:
  /// The nest also keeps the tiles that the schedule gives to `root`, which may be null.
  Nest(Kernel& kernel, const ir::Op* root, ir::Shape shape) : kernel_(kernel), root_(root), shape_(std::move(shape)) {}
  virtual ~Nest() = default;

  /// Appends the nest to the kernel's code.
  void emit();

  /// The vector axis that `emit` would choose, or -1 for none.
  int preferred_axis() { return best_version(true).axis; }

 protected:
  virtual void step(Body& body, const Point& point) = 0;
  virtual void begin_row(Body& /*body*/, const Point& /*point*/) {}
  /// Runs in a step of its own.
  virtual void end_row(Body& /*body*/, const Point& /*point*/) {}
  virtual bool can_vectorize(int /*axis*/, int /*lanes*/) const { return true; }
  /// If so, several steps may be taken side by side.
  virtual bool has_long_chains() const { return true; }
  /// The loop on this axis counts down. It must not be the vector axis.
  virtual bool is_reversed(int /*axis*/) const { return false; }

  const ir::Shape& shape() const { return shape_; }

 private:
  struct Version {
    int axis = -1;
    int lanes = 1;
    double cost = 0;  ///< For each element.
    Code code;
    Body::Findings findings;
  };

  struct Bypass {
    std::string test;
    int axis;
  };

  std::vector<const ir::Value*> stage_crosswise_loads(const Version& version);
  void add_streams(Version& version);
  Version best_version(bool allow_provisos);
  Version write_version(int axis, int lanes, bool allow_provisos);
  Code write_row(Body& body, const Point& point, int extent, int& cost);
  Code write_step(Body& body, const Point& point, Zone zone);

  Kernel& kernel_;
  const ir::Op* root_;
  ir::Shape shape_;
  std::vector<std::pair<const ir::Value*, Buffer>> kept_;
  std::vector<Stream> streams_;
  std::optional<Bypass> bypass_;
};

/// Writes `tile` into `buffer`, converted to the buffer's type.
class Fill : public Nest {
 public:
  Fill(Kernel& kernel, const ir::Op* root, const ir::Value* tile, Buffer buffer)
      : Nest(kernel, root, tile->type.shape), tile_(tile), buffer_(std::move(buffer)) {}

 protected:
  void step(Body& body, const Point& point) override;
  bool can_vectorize(int axis, int lanes) const override;

 private:
  const ir::Value* tile_;
  Buffer buffer_;
};

/// The axis along which `tile` is quickest to compute, or -1.
int quickest_axis(Kernel& kernel, const ir::Value* tile);

/// The buffer that holds `tile`. If it has none, this emits a copy that is good until the region ends.
Buffer materialize(Kernel& kernel, const ir::Value* tile);

}  // namespace tw::cpu
