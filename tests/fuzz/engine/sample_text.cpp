// A sample as a Tile-C file. Lines that start with "//!" hold the launch and then each argument:
//   //! grid 2 1 1 warps 0 stages 0 sm80_path 0 multiprocessors 3 seed 0 hides_facts 0 open_zeros 1
//   //! f16 a whole 256 skew 0 at 0
//   //! f16 b aliases a at 16
//   //! i32 n bits 100
#include <algorithm>
#include <fstream>
#include <sstream>

#include "fuzz/engine/sample.hpp"
#include "support/bits.hpp"

namespace tw::fuzz {
namespace {

constexpr std::string_view kMarker = "//! ";
constexpr std::array<std::string_view, 5> kContents = {"arbitrary", "whole", "permutation", "zeros", "approximate"};

int first_pointer_to(const Sample& sample, int buffer) {
  const auto points_there = [&](const Argument& argument) { return argument.buffer == buffer; };
  return static_cast<int>(std::find_if(sample.arguments.begin(), sample.arguments.end(), points_there) -
                          sample.arguments.begin());
}

std::string value_text(const Sample& sample, int index) {
  const Argument& argument = sample.arguments[index];
  if (argument.buffer < 0) return fmt::format("bits {}", static_cast<std::int64_t>(argument.value));
  if (const int first = first_pointer_to(sample, argument.buffer); first != index) {
    return fmt::format("aliases {} at {}", sample.arguments[first].name, argument.value);
  }
  const Buffer& buffer = sample.buffers[argument.buffer];
  return fmt::format("{} {} skew {} at {}", kContents[static_cast<int>(buffer.contents)], buffer.elements, buffer.skew,
                     argument.value);
}

bool read_launch(std::istream& words, Sample& sample) {
  std::string label;
  CodegenOptions& options = sample.options;
  const bool is_whole = static_cast<bool>(words >> sample.grid[0] >> sample.grid[1] >> sample.grid[2] >> label >>
                                          options.num_warps >> label >> options.num_stages >> label >>
                                          options.force_sm80_path >> label >> sample.multiprocessors >> label >>
                                          sample.seed >> label >> sample.hides_facts >> label >> sample.has_open_zeros);
  if (words >> label) words >> options.num_blocks;
  if (words >> label) words >> options.checked;
  if (words >> label) words >> options.path_of_arch;
  if (words >> label) words >> options.schedule;
  if (words >> label) words >> options.dependent_launch;
  if (words >> label) words >> options.min_blocks;
  while (words >> label) words >> options.constant_tensors.emplace_back();
  return is_whole;
}

bool read_argument(std::istream& words, DType type, Sample& sample) {
  Argument argument{.type = type};
  std::string kind;
  std::string label;
  words >> argument.name >> kind;
  if (kind == "aliases") {
    std::string other;
    words >> other >> label;
    for (const Argument& earlier : sample.arguments)
      argument.buffer = earlier.name == other ? earlier.buffer : argument.buffer;
    if (argument.buffer < 0) return false;
  } else if (kind != "bits") {
    const auto contents = std::find(kContents.begin(), kContents.end(), kind);
    if (contents == kContents.end()) return false;
    argument.buffer = count(sample.buffers);
    Buffer& buffer = sample.buffers.emplace_back(Buffer{type, static_cast<Contents>(contents - kContents.begin())});
    words >> buffer.elements >> label >> buffer.skew >> label;
    if (buffer.elements <= 0 || buffer.skew < 0) return false;
  }
  std::int64_t value = 0;
  words >> value;
  argument.value = static_cast<Bits>(value);
  sample.arguments.push_back(argument);
  return static_cast<bool>(words);
}

}  // namespace

std::string to_text(const Sample& sample) {
  const CodegenOptions& options = sample.options;
  std::string text = fmt::format(
      "{}grid {} {} {} warps {} stages {} sm80_path {:d} multiprocessors {} seed {} hides_facts {:d} open_zeros {:d} "
      "blocks {} checked {:d} path {} schedule {} dependent {:d} min_blocks {}",
      kMarker, sample.grid[0], sample.grid[1], sample.grid[2], options.num_warps, options.num_stages,
      options.force_sm80_path, sample.multiprocessors, sample.seed, sample.hides_facts, sample.has_open_zeros,
      options.num_blocks, options.checked, options.path_of_arch, options.schedule, options.dependent_launch,
      options.min_blocks);
  for (const std::string& tensor : options.constant_tensors) text += " constant " + tensor;
  text += "\n";
  for (int i = 0; i < count(sample.arguments); ++i) {
    const Argument& argument = sample.arguments[i];
    text += fmt::format("{}{} {} {}\n", kMarker, name_of(argument.type), argument.name, value_text(sample, i));
  }
  return text + sample.source;
}

Sample read_sample(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw CallError(fmt::format("cannot read {}", path));
  Sample sample;
  int number = 1;
  for (std::string line; std::getline(file, line); ++number) {
    sample.source += line + "\n";
    if (!line.starts_with(kMarker)) continue;
    std::istringstream words(line.substr(kMarker.size()));
    std::string first;
    words >> first;
    const std::optional<DType> type = parse_dtype(first);
    if (type ? !read_argument(words, *type, sample) : first != "grid" || !read_launch(words, sample)) {
      throw CallError(fmt::format("{}:{}: this is neither a launch nor an argument", path, number));
    }
  }
  return sample;
}

}  // namespace tw::fuzz
