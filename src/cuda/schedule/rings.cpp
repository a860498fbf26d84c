#include <algorithm>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/ring_depth.hpp"
#include "cuda/schedule/steps.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

constexpr int kLeastTmaBytes = 4096;

void add_buffer(Schedule& schedule, int ring, Stream& stream) {
  stream.buffer = count(schedule.buffers);
  schedule.buffers.push_back({stream.layout, schedule.rings[ring].stages, ring});
}

void add_ring(Schedule& schedule, const Ring& ring, const std::vector<Stream*>& streams) {
  schedule.rings.push_back(ring);
  for (Stream* stream : streams) add_buffer(schedule, count(schedule.rings) - 1, *stream);
}

/// The streams of one loop that share a producer's ring, in the order of their dots.
std::vector<std::vector<Stream*>> group_by_dot(Pipeline& pipeline) {
  std::vector<std::vector<Stream*>> groups;
  walk(*pipeline.loop->regions.back(), [&](const Op& op) {
    const std::size_t first = groups.size();
    for (Stream& stream : pipeline.streams) {
      if (stream.first_dot != &op) continue;
      const auto is_beside = [&](const auto& group) { return group[0]->load->parent == stream.load->parent; };
      const auto group = std::find_if(groups.begin() + static_cast<std::ptrdiff_t>(first), groups.end(), is_beside);
      (group != groups.end() ? *group : groups.emplace_back()).push_back(&stream);
    }
    // Vectors are not worth a ring of their own.
    const auto is_vector = [](const Stream* stream) { return stream->layout.is_vector(); };
    if (first > 0 && groups.size() == first + 1 && std::ranges::all_of(groups[first], is_vector) &&
        groups[first][0]->load->parent == groups[first - 1][0]->load->parent) {
      std::ranges::copy(groups[first], std::back_inserter(groups[first - 1]));
      groups.pop_back();
    }
  });
  return groups;
}

/// A tile and its transpose lie alike in memory, if their inner axes correspond.
bool fits(const OperandLayout& buffer, const OperandLayout& tile) {
  const Shape& shape = tile.space.shape();
  if (buffer == tile || tile.is_vector() || !std::ranges::all_of(shape, is_power_of_two)) return buffer == tile;
  return buffer == operand_layout({shape[1], shape[0]}, tile.element_bytes, 1 - tile.inner_axis);
}

/// Gives the streams that ring's buffers, if its matrices and theirs are alike. A vector that it lacks is added.
bool try_sharing(Schedule& schedule, int ring, const std::vector<Stream*>& group) {
  std::vector<int> unused;
  for (int buffer = 0; buffer < count(schedule.buffers); ++buffer) {
    if (schedule.buffers[buffer].ring == ring) unused.push_back(buffer);
  }
  const auto layout_of = [&](int buffer) -> const OperandLayout& { return schedule.buffers[buffer].layout; };
  for (Stream* stream : group) {
    const auto found =
        std::ranges::find_if(unused, [&](int buffer) { return fits(layout_of(buffer), stream->layout); });
    if (found == unused.end() && !stream->layout.is_vector()) return false;
    stream->buffer = found == unused.end() ? -1 : *found;
    std::erase(unused, stream->buffer);
  }
  if (!std::ranges::all_of(unused, &OperandLayout::is_vector, layout_of)) return false;
  for (Stream* stream : group) {
    if (stream->buffer < 0) add_buffer(schedule, ring, *stream);
  }
  return true;
}

/// Whether the two stand in different arms of a branch.
bool exclude_each_other(const Op& a, const Op& b) {
  for (const Block* arm = a.parent; arm->parent != nullptr; arm = arm->parent->parent) {
    const Op& branch = *arm->parent;
    if (!is_inside(b.parent, branch)) continue;
    const Block* other = b.parent;
    while (other->parent != &branch) other = other->parent->parent;
    return branch.kind == OpKind::If && other != arm;
  }
  return false;
}

/// Tiles that no program loads both of share a ring, if they are alike.
void add_resident_rings(std::vector<Stream>& residents, Schedule& schedule) {
  const int first = count(schedule.rings);
  for (Stream& stream : residents) {
    const auto is_free = [&](int ring) {
      return std::all_of(residents.data(), &stream, [&](const Stream& other) {
        return schedule.buffers[other.buffer].ring != ring || exclude_each_other(*other.load, *stream.load);
      });
    };
    int ring = first;
    while (ring < count(schedule.rings) && !(is_free(ring) && try_sharing(schedule, ring, {&stream}))) ++ring;
    if (ring == count(schedule.rings)) add_ring(schedule, {.is_resident = true}, {&stream});
  }
}

/// The fewest stages for which two blocks on a multiprocessor beat one.
int fewest_shared_stages(const Choice& choice, const Census& census, int hint) {
  // Dots that stay in flight hold a stage longer.
  if (choice.stays_in_flight) return hint == 0 || hint > 3 ? 4 : 3;
  // A recurrence waits for its own dots, not for its loads, and only another program can fill those waits.
  return census.is_recurrent && hint <= 3 ? 2 : 3;
}

/// A producer's rings live throughout, so like loops share theirs. All are equally deep.
void plan_producer_rings(Choice& choice, const Census& census, int hint, int max_stages, Schedule& schedule) {
  for (Pipeline& pipeline : choice.pipelines.loops) {
    int ring = 0;
    for (const std::vector<Stream*>& group : group_by_dot(pipeline)) {
      while (ring < count(schedule.rings) && !try_sharing(schedule, ring, group)) ++ring;
      if (ring++ == count(schedule.rings)) add_ring(schedule, {}, group);
    }
  }
  add_resident_rings(choice.pipelines.residents, schedule);

  int stage_bytes = 0;
  int resident_bytes = 0;
  for (const SharedTile& buffer : schedule.buffers) {
    // These mostly fit in what is left over.
    if (buffer.layout.is_vector()) continue;
    (schedule.rings[buffer.ring].is_resident ? resident_bytes : stage_bytes) += buffer.layout.bytes();
  }
  const int limit = schedule.target.shared_limit;
  int reserved = staging_bytes(choice.warps * choice.crews) + resident_bytes;
  // With a second stage of resident tiles the next program starts at once, which is worth all but three others.
  const int wanted = std::min({std::max(hint, 3), max_stages, (limit - reserved) / stage_bytes});
  const int resident_stages = wanted > 1 && (limit - reserved - resident_bytes) / stage_bytes >= wanted ? 2 : 1;
  reserved += (resident_stages - 1) * resident_bytes;
  const bool is_light =
      choice.warps * choice.crews == kWarpgroupWarps && census.sums <= kMediumSums && !census.rows_stay_in_warps;
  const RingDepth depth =
      ring_depth(limit, reserved, stage_bytes, is_light, fewest_shared_stages(choice, census, hint));
  schedule.blocks_per_multiprocessor = depth.blocks_per_multiprocessor;
  // An author's few stages leave room for other blocks, which a persistent one does not have beside it.
  schedule.stages = std::min({depth.stages, max_stages, limit / stage_bytes});
  for (Ring& ring : schedule.rings) ring.stages = ring.is_resident ? resident_stages : schedule.stages;
  for (SharedTile& buffer : schedule.buffers) buffer.stages = schedule.rings[buffer.ring].stages;
}

/// Each loop has one ring, which lives as long as the loop. Other blocks on the multiprocessor hide a block's barriers
/// and its start, which further stages would not.
int depth_in_place(const Pipeline& pipeline, const Census& census, const Choice& choice, int hint,
                   const Target& target) {
  constexpr int kRegistersBesideSums = 48;
  const int registers = census.sums * (census.chains_dots ? 2 : 1) + kRegistersBesideSums * choice.warps * kLanes;
  const int bytes = pipeline.stage_bytes();
  const int beside = census.chains_dots ? census.operand_bytes / 2 : 0;
  const auto blocks = [&](int stages) {
    return std::min(target.blocks_with(stages * bytes + beside), std::max(kRegistersPerMultiprocessor / registers, 1));
  };
  int stages = hint > 0 ? std::max(hint, 2) : 3;
  for (int fewer = stages - 1; fewer >= 2; --fewer) {
    if (blocks(stages) < 2 && blocks(fewer) > blocks(stages)) stages = fewer;
  }
  if (choice.has_other_depth) stages = stages == 2 ? 3 : stages - 1;
  return static_cast<int>(std::clamp<std::int64_t>(pipeline.trips().value_or(stages), 2, stages));
}

void plan_rings_in_place(Choice& choice, const Census& census, int hint, int max_stages, Schedule& schedule) {
  for (Pipeline& pipeline : choice.pipelines.loops) {
    const int fitting = std::max(2, schedule.target.shared_limit / pipeline.stage_bytes());
    std::vector<Stream*> streams;
    for (Stream& stream : pipeline.streams) streams.push_back(&stream);
    add_ring(schedule,
             {std::min({depth_in_place(pipeline, census, choice, hint, schedule.target), max_stages, fitting})},
             streams);
    // A tensor map takes longer to fetch than a short loop or a small tile gains by it.
    for (Stream* stream : streams)
      stream->may_use_tma = stream->may_use_tma && !pipeline.is_short() && stream->layout.bytes() >= kLeastTmaBytes;
  }
  for (Stream& stream : choice.pipelines.residents) add_ring(schedule, {.is_resident = true}, {&stream});
  for (const Ring& ring : schedule.rings) schedule.stages = std::max(schedule.stages, ring.stages);
}

}  // namespace

void plan_rings(Choice& choice, const Census& census, int hint, int max_stages, Schedule& schedule) {
  (choice.fetcher == Fetcher::Producer ? plan_producer_rings : plan_rings_in_place)(choice, census, hint, max_stages,
                                                                                    schedule);
}

}  // namespace tw::cuda
