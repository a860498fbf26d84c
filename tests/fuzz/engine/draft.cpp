#include "fuzz/engine/draft.hpp"

#include <algorithm>

namespace tw::fuzz {
namespace {

/// The functions that reductions and scans may name.
constexpr std::pair<std::string_view, std::string_view> kCombiners[] = {
    {", either,", "__device__ auto either(auto a, auto b) { return a | b; }\n"},
    {", last_odd,", "__device__ int last_odd(int a, int b) { if (b & 1) return b; return a & 1 ? a : b; }\n"},
};

}  // namespace

std::string_view spelling(DType type) {
  constexpr std::string_view kNames[] = {"bool",   "int8", "int16", "int",   "long",   "uint8", "uint16", "uint32",
                                         "uint64", "half", "bf16",  "float", "double", "e4m3",  "e5m2"};
  return kNames[static_cast<int>(type)];
}

std::string brackets(const Shape& shape) { return shape.empty() ? "" : ir::to_string(shape); }

std::string cast(DType type, const Shape& shape, const std::string& value) {
  return fmt::format("({}{})({})", spelling(type), brackets(shape), value);
}

std::string along(int axis, int rank) {
  if (rank == 1) return "";
  std::string subscript;
  for (int i = 0; i < rank; ++i) subscript += fmt::format("{}{}", i == 0 ? "[" : ", ", i == axis ? ":" : "newaxis");
  return subscript + "]";
}

std::string product(const std::string& a, const std::string& b, bool allows_tf32) {
  return allows_tf32 ? fmt::format("dot_tf32({}, {})", a, b) : fmt::format("{} @ {}", a, b);
}

void Draft::block(const std::string& head, const std::function<void()>& body) {
  line("{} {{", head);
  ++depth_;
  body();
  --depth_;
  line("}}");
}

std::string Draft::parameter(std::string name, DType type, Bits value) {
  sample.arguments.push_back({name, type, -1, canonical(type, value)});
  return name;
}

std::string Draft::integer(int value, std::string_view prefix) {
  constexpr int kManyParameters = 100;
  if (choices.chance(60) && count(sample.arguments) < kManyParameters) return parameter(fresh_name(prefix), i32, value);
  return value < 0 ? fmt::format("({})", value) : std::to_string(value);
}

Pointer Draft::add_pointer(std::string_view prefix, int buffer, int shift) {
  const Pointer pointer{fresh_name(prefix), sample.buffers[buffer].type, buffer, shift};
  sample.arguments.push_back({pointer.name, pointer.type, buffer, static_cast<Bits>(shift)});
  ++usages_[buffer].pointers;
  reach(pointer, {0, 0});
  return pointer;
}

Pointer Draft::buffer(std::string_view prefix, DType type, Contents contents, bool is_private, int skew) {
  sample.buffers.push_back({.type = type, .contents = contents, .skew = skew});
  usages_.push_back({.is_private = is_private});
  return add_pointer(prefix, count(usages_) - 1, 0);
}

Pointer Draft::alias(const Pointer& pointer, int shift) { return add_pointer("alias", pointer.buffer, shift); }

void Draft::reach(const Pointer& pointer, Range offsets) {
  Range& all = usages_[pointer.buffer].offsets;
  all = {std::min(all.low, offsets.low + pointer.shift), std::max(all.high, offsets.high + pointer.shift)};
}

/// Returns the lines that move private pointers to their program's part.
std::string Draft::size_buffers() {
  const int programs = sample.grid[0] * sample.grid[1] * sample.grid[2];
  const int padding = choices.pick({16, 16, 1});
  std::vector<int> pitches;
  for (int i = 0; i < count(usages_); ++i) {
    const Range offsets = usages_[i].offsets;
    Buffer& buffer = sample.buffers[i];
    pitches.push_back(usages_[i].is_private && programs > 1 ? round_up(offsets.span(), padding) : 0);
    buffer.elements = offsets.span() + (programs - 1) * pitches[i];
    // The skew was chosen for the pointer, which lies past the elements at negative offsets.
    buffer.skew = (buffer.skew + offsets.low) & 15;
  }
  std::string lines;
  for (Argument& argument : sample.arguments) {
    if (argument.buffer < 0) continue;
    argument.value -= usages_[argument.buffer].offsets.low;
    const int pitch = pitches[argument.buffer];
    if (pitch > 0) lines += fmt::format("  {} += program * {};\n", argument.name, pitch);
  }
  if (lines.empty()) return "";
  return "  int program = get_program_id(0) + get_num_programs(0) * (get_program_id(1) + get_num_programs(1) * "
         "get_program_id(2));\n" +
         lines;
}

std::string Draft::signature() {
  const bool says_noalias = choices.chance(20);
  std::string list;
  for (const Argument& argument : sample.arguments) {
    const bool is_pointer = argument.buffer >= 0;
    const bool noalias = is_pointer && says_noalias && usages_[argument.buffer].pointers == 1;
    list += fmt::format("{}{}{} {}{}", list.empty() ? "" : ", ", spelling(argument.type), is_pointer ? "*" : "",
                        argument.name, noalias ? " __noalias" : "");
  }
  return fmt::format("__global__ void generated({})", list);
}

Sample Draft::finish() {
  const std::string prologue = size_buffers();
  for (const auto& [use, definition] : kCombiners) {
    if (body_.find(use) != std::string::npos) sample.source += definition;
  }
  sample.source += fmt::format("{} {{\n{}{}}}\n", signature(), prologue, body_);
  sample.seed = choices.below(1000);
  sample.multiprocessors = choices.pick({3, 1, 2, 4});
  sample.hides_facts = choices.chance(10);
  return std::move(sample);
}

}  // namespace tw::fuzz
