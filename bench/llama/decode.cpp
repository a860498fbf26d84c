// Times the engine of examples/llama on one sequence: whole steps, and their graphs without the host's work between
// them.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "engine.hpp"

namespace llama {
namespace {

constexpr const char* kUsage = R"(usage: llama_bench DEVICE PROMPT_TOKENS MODEL...
A MODEL is a path, or SHAPE:TYPE for random weights. The last three columns are for the graph alone.
The shapes are smollm2-135m, llama-3.2-1b and llama-3-8b, and the types bf16, q4_0, q8_0, q4_k and q6_k.
With :no-prefetch after a MODEL, its products do not prefetch their weights while the kernel before them ends.
)";

constexpr std::string_view kNoPrefetch = ":no-prefetch";

constexpr int kRounds = 16;
constexpr int kStepsInRound = 4;
constexpr int kReplays = 8;

struct NamedShape {
  std::string_view name;
  Config config;
  bool has_head;
};

const NamedShape kShapes[] = {{"smollm2-135m", {49152, 30, 576, 1536, 9, 3, 64, 8192}, false},
                              {"llama-3.2-1b", {128256, 16, 2048, 8192, 32, 8, 64, 131072}, false},
                              {"llama-3-8b", {128256, 32, 4096, 14336, 32, 8, 128, 8192}, true}};

/// Every 16 bits are a small float, so that whichever of them a block takes for its scale will do.
Stored random_matrix(const Encoding& encoding, std::int64_t rows, std::int64_t columns) {
  if (columns % encoding.block_length != 0) {
    fail("{} needs rows of a multiple of {} weights, and these have {}", encoding.name, encoding.block_length, columns);
  }
  const auto words =
      std::make_shared<std::vector<std::uint16_t>>(rows * columns / encoding.block_length * encoding.block_bytes / 2);
  std::minstd_rand random(1);
  for (std::uint16_t& word : *words)
    word = encoding.format ? (random() & 0x83FF) | 0x1000 : (random() & 0x807F) | 0x3C00;
  return {&encoding, {rows, columns}, {reinterpret_cast<const char*>(words->data()), words->size() * 2}, words};
}

/// The layers have the same weights, but on the device each has its own copy.
Checkpoint random_checkpoint(const NamedShape& shape, const Encoding& encoding) {
  Config config = shape.config;
  config.frequencies.assign(config.head_size / 2, 0.01);
  const std::int64_t width = config.width, queries = config.heads * config.head_size;
  const Stored norm = random_matrix(*std::ranges::find(kEncodings, tw::bf16, &Encoding::dtype), 1, width);
  const Stored keys = random_matrix(encoding, config.key_heads * config.head_size, width);
  const Stored gate = random_matrix(encoding, config.hidden, width);
  const StoredLayer layer = {norm,
                             random_matrix(encoding, queries, width),
                             keys,
                             keys,
                             random_matrix(encoding, width, queries),
                             norm,
                             gate,
                             gate,
                             random_matrix(encoding, width, config.hidden)};
  const Stored embedding = random_matrix(encoding, config.vocabulary, width);
  return {config, embedding, std::vector(config.layers, layer), norm,
          shape.has_head ? std::optional(embedding) : std::nullopt};
}

Checkpoint checkpoint_named(const std::string& name) {
  for (const NamedShape& shape : kShapes) {
    for (const Encoding& encoding : kEncodings) {
      if (!encoding.format && encoding.dtype != tw::bf16) continue;
      if (name == fmt::format("{}:{}", shape.name, encoding.name)) return random_checkpoint(shape, encoding);
    }
  }
  return open_checkpoint(name);
}

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// It counts what is read and what is written.
double copied_bytes_in_second(tw::Device device) {
  const tw::Tensor from = tw::Tensor::zeros(device, tw::f32, {64 << 20}), to = tw::Tensor::like(from);
  return 8.0 * static_cast<double>(from.size()) / tw::do_bench(device, [&] { tw::copy(device, to, from); }).median;
}

struct Run {
  std::string name;
  Engine engine;
  double prompt_seconds = 0;
  std::vector<double> steps, graphs;
};

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void read_prompt(Run& run, std::int64_t tokens, std::int64_t chunk) {
  // Prompts of these lengths record the graphs that the timed one needs.
  for (const std::int64_t length : {std::min(tokens, chunk), tokens % chunk}) {
    if (length > 0) run.engine.submit({.prompt = std::vector<int>(length), .max_tokens = 2});
  }
  while (!run.engine.is_idle()) run.engine.step();
  run.engine.submit({.prompt = std::vector<int>(tokens), .max_tokens = 1 + kRounds * kStepsInRound});
  run.prompt_seconds = seconds_for([&] {
    while (run.engine.step().empty()) continue;
  });
}

void measure(tw::Device device, std::int64_t tokens, std::span<char*> names) {
  const std::int64_t context = tokens + 1 + kRounds * kStepsInRound;
  const Limits limits{.sequences = 1, .context = context, .cache_tokens = context};
  std::list<Run> runs;
  for (const std::string name : names) {
    const bool prefetches = !name.ends_with(kNoPrefetch);
    const Checkpoint checkpoint =
        checkpoint_named(prefetches ? name : name.substr(0, name.size() - kNoPrefetch.size()));
    if (checkpoint.config.context < context)
      fail("{} has a context of only {} tokens", name, checkpoint.config.context);
    runs.push_back({name, Engine(device, checkpoint, tw::bf16, limits, prefetches)});
    read_prompt(runs.back(), tokens, limits.chunk);
  }
  // The models take turns, so that a change in the machine's speed falls on all alike.
  for (int round = 0; round < kRounds; ++round) {
    for (Run& run : runs) {
      for (int step = 0; step < kStepsInRound; ++step) run.steps.push_back(seconds_for([&] { run.engine.step(); }));
      run.graphs.push_back(seconds_for([&] { run.engine.run_graph(kReplays); }) / kReplays);
    }
  }
  const double copy = copied_bytes_in_second(device);
  fmt::print("{}, after a prompt of {} tokens. A copy moves {:.0f} GB/s.\n\n", device.description(), tokens,
             copy / 1e9);
  fmt::print(
      "| Model | Prompt, tokens/s | Tokens/s | Step, ms | Its graph, ms | MB read | GB/s | Of a copy | Of the first "
      "|\n");
  fmt::print("|---|---|---|---|---|---|---|---|---|\n");
  for (const Run& run : runs) {
    const double step = median(run.steps), graph = median(run.graphs);
    const auto bytes = static_cast<double>(run.engine.model().bytes_read_by_step((tokens + context) / 2));
    fmt::print("| {} | {:.0f} | {:.1f} | {:.3f} | {:.3f} | {:.0f} | {:.1f} | {:.2f} | {:.2f} |\n", run.name,
               static_cast<double>(tokens) / run.prompt_seconds, 1 / step, step * 1e3, graph * 1e3, bytes / 1e6,
               bytes / graph / 1e9, bytes / graph / copy, median(runs.front().graphs) / graph);
  }
}

}  // namespace
}  // namespace llama

int main(int argc, char** argv) try {
  const int tokens = argc < 4 ? 0 : std::atoi(argv[2]);
  if (tokens < 1) return std::fputs(llama::kUsage, stderr), 2;
  llama::measure(tw::Device::named(argv[1]), tokens, {argv + 3, argv + argc});
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
