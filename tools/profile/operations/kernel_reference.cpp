#include "profile/operations/kernel_reference.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>

#include "front/ptx/emulate.hpp"
#include "interp/interpreter.hpp"
#include "measure/product.hpp"
#include "npy.hpp"
#include "passes/messages.hpp"
#include "passes/pipeline.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

using measure::Unsupported;

constexpr std::chrono::seconds kPatienceWithSamples{1};
constexpr std::chrono::seconds kPatienceWithAll{20};
constexpr std::int64_t kMaxElements = 1 << 21;

/// What of a kernel bears on how far devices may differ on it.
struct Traits {
  explicit Traits(const ir::Function& function) {
    ir::walk(function.body(), [&](const ir::Op& op) {
      if (op.kind == ir::OpKind::InlinePtx) throw Unsupported("the interpreter runs no inline PTX");
      has_atomics |= op.kind == ir::OpKind::Atomic;
      if (op.kind == ir::OpKind::Dot && op.attrs.allow_tf32 && op.operands[0]->type.dtype == f32)
        epsilon = std::max(epsilon, 0x1p-10);
      for (const ir::Value* result : op.results) {
        if (result->type.is_pointer() || !is_float(result->type.dtype)) continue;
        // Sums in another order may fall on the other side of a narrow type's rounding.
        epsilon = std::max(
            epsilon, std::min(epsilon_of(result->type.dtype) * (is_narrow_float(result->type.dtype) ? 1 : 64), 0x1p-7));
      }
    });
  }

  bool has_atomics = false;
  double epsilon = 0;
};

/// The first, the last, and then the others by halving the gaps. Tells whether all have run.
bool run_programs(const ir::Function& function, const GridSize& grid, std::span<const Bits> arguments, bool needs_all) {
  const auto deadline = std::chrono::steady_clock::now() + (needs_all ? kPatienceWithAll : kPatienceWithSamples);
  const std::int64_t programs = std::int64_t{grid[0]} * grid[1] * grid[2];
  std::int64_t done = 0;
  const auto run = [&](std::int64_t number) {
    if (done >= 2 && std::chrono::steady_clock::now() > deadline) return false;
    const auto along = [&](int axis, std::int64_t below) {
      return static_cast<std::int32_t>(number / below % grid[axis]);
    };
    interp::run_program(function, grid, arguments,
                        {along(0, 1), along(1, grid[0]), along(2, std::int64_t{grid[0]} * grid[1])});
    ++done;
    return true;
  };
  if (needs_all || programs < 3) {
    while (done < programs && run(done)) continue;
    return done == programs;
  }
  run(0);
  run(programs - 1);
  for (std::int64_t gap = std::bit_floor<std::uint64_t>(programs); gap > 0; gap /= 2) {
    for (std::int64_t number = gap; number < programs - 1; number += 2 * gap) {
      if (!run(number)) return false;
    }
  }
  return true;
}

/// Floats may differ by `epsilon` of their own size and of the usual one.
void add_slack(std::span<Expected> elements, DType type, double epsilon) {
  double usual = 0;
  for (const Expected& element : elements)
    usual += std::isfinite(element.value) ? std::abs(element.value) / static_cast<double>(elements.size()) : 0;
  for (Expected& element : elements)
    element.slack = is_float(type) ? 2 * epsilon * (std::abs(element.value) + usual) : 0;
}

/// The elements that differ from `before`, thinned out if they are too many.
std::vector<std::int64_t> changed_in(const HostTensor& tensor, const std::string& before) {
  const int width = size_of(tensor.dtype());
  const auto* now = static_cast<const char*>(tensor.view().data());
  std::vector<std::int64_t> changed;
  for (auto at = before.begin();
       (at = std::mismatch(at, before.end(), now + (at - before.begin())).first) != before.end();) {
    changed.push_back((at - before.begin()) / width);
    at = before.begin() + (changed.back() + 1) * width;
  }
  std::vector<std::int64_t> kept;
  for (const std::int64_t index : sample(std::ssize(changed), kMaxElements)) kept.push_back(changed[index]);
  return kept;
}

}  // namespace

Reference interpreted(const Call& call, Device device, const Grid& grid, const HostTensors& tensors) {
  const runtime::BoundProgram bound(call, device);
  const Traits traits(bound.program().lowered());
  const ir::Function function = front::emulate_inline_ptx(passes::finish(bound.program().lowered()));
  std::vector<Bits> arguments(bound.arguments().values.begin(), bound.arguments().values.end());
  // Asserts and prints are the real launch's to report.
  std::vector<Bits> log(function.params.size() > arguments.size() ? passes::message_log::kWords : 0);
  if (!log.empty()) arguments.insert(arguments.end(), {reinterpret_cast<Bits>(log.data()), 1});

  std::vector<std::string> before;
  for (const HostTensor& tensor : tensors)
    before.emplace_back(static_cast<const char*>(tensor.view().data()), tensor.view().size() * size_of(tensor.dtype()));
  const GridSize size{static_cast<std::int32_t>(grid.x), static_cast<std::int32_t>(grid.y),
                      static_cast<std::int32_t>(grid.z)};
  const bool is_whole = run_programs(function, size, arguments, traits.has_atomics);
  if (traits.has_atomics && !is_whole)
    throw Unsupported("with atomics all programs must run, which takes the interpreter too long");

  Reference reference;
  bool writes = false;
  for (std::size_t buffer = 0; buffer < tensors.size(); ++buffer) {
    const HostTensor& tensor = tensors[buffer];
    const std::vector<std::int64_t> changed = changed_in(tensor, before[buffer]);
    writes |= !changed.empty();
    const std::size_t first = reference.size();
    for (const std::int64_t offset : is_whole ? sample(tensor.view().size(), kMaxElements) : changed)
      reference.push_back({buffer, offset, tensor[offset]});
    if (!changed.empty()) add_slack(std::span(reference).subspan(first), tensor.dtype(), traits.epsilon);
  }
  return writes ? reference : Reference();
}

Reference expected_from(const std::string& path, const HostTensors& tensors, std::size_t buffer) {
  const tool::Array array = tool::converted(tool::read_npy(path), f64);
  const HostTensor& tensor = tensors[buffer];
  if (array.size() != tensor.view().size())
    refuse("{} has {} elements, but its buffer has {}", path, array.size(), tensor.view().size());
  Reference reference;
  for (const std::int64_t offset : sample(array.size(), kMaxElements)) {
    reference.push_back({buffer, offset, to_double(f64, read_scalar(f64, &array.bytes[offset * size_of(f64)]))});
  }
  add_slack(reference, tensor.dtype(),
            64 * working_epsilon(tensor.dtype()) + (is_narrow_float(tensor.dtype()) ? epsilon_of(tensor.dtype()) : 0));
  return reference;
}

}  // namespace tw::profile
