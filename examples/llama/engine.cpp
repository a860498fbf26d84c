#include "engine.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace llama {
namespace {

Limits fitted(Limits limits, const Config& config) {
  limits.context = std::min({limits.context, limits.cache_tokens, config.context});
  limits.chunk = std::min(limits.chunk, limits.context);
  return limits;
}

}  // namespace

Engine::Mirrored::Mirrored(const tw::Stream& stream, tw::DType type, const tw::Dims& shape)
    : host(tw::Tensor::pinned(stream.device(), type, shape)), device(tw::Tensor::empty(stream, type, shape)) {}

Engine::Engine(tw::Device device, const Checkpoint& checkpoint, tw::DType type, const Limits& limits, bool prefetches)
    : stream_(tw::Stream::create(device)),
      limits_(fitted(limits, checkpoint.config)),
      vocabulary_(checkpoint.config.vocabulary),
      model_(stream_, checkpoint, type, limits_, prefetches),
      integers_(stream_, tw::i32, {limits_.tokens_in_step() + limits_.sequences * (1 + limits_.pages_in_context())}),
      draws_(stream_, tw::f32, {limits_.sequences, sizeof(Draw) / sizeof(float)}),
      choices_(stream_, tw::f32, {limits_.sequences, sizeof(Choice) / sizeof(float)}),
      free_pages_(limits_.pages()) {
  std::iota(free_pages_.begin(), free_pages_.end(), 0);
}

int Engine::submit(Request request) {
  const std::int64_t length = std::ssize(request.prompt);
  if (length == 0 || length >= limits_.context) {
    fail("prompt {} has {} tokens, but must have 1 to {}", requests_, length, limits_.context - 1);
  }
  for (const int token : request.prompt) {
    if (token >= 0 && token < vocabulary_) continue;
    fail("prompt {} has the token {}, but the model's are 0 to {}", requests_, token, vocabulary_ - 1);
  }
  if (!(request.max_tokens > 0 && request.temperature >= 0 && request.top_k >= 0 && request.top_p >= 0)) {
    fail("prompt {} must ask for a token, and its temperature, top-k and top-p must be 0 or more", requests_);
  }
  const std::int64_t end = length + std::min(request.max_tokens, limits_.context - length);
  waiting_.push_back({requests_, request, request.prompt, end, std::mt19937_64(request.seed)});
  return requests_++;
}

// A request gets all the pages that it may need at once, so none ever has to give way to another.
void Engine::admit() {
  while (!waiting_.empty() && std::ssize(running_) < limits_.sequences) {
    Sequence& next = waiting_.front();
    const std::int64_t left = std::ssize(free_pages_) - tw::cdiv(next.end, limits_.page_size);
    if (left < 0) return;
    next.pages.assign(free_pages_.begin() + left, free_pages_.end());
    free_pages_.resize(left);
    running_.splice(running_.end(), waiting_, waiting_.begin());
  }
}

// A graph has fixed sizes, so steps are padded to a few.
Engine::Shape Engine::shape_for(std::int64_t sequences, std::int64_t fresh) const {
  const auto rounded = [](std::uint64_t size) { return static_cast<std::int64_t>(std::bit_ceil(size)); };
  if (fresh == 1) return {std::min(rounded(sequences), limits_.sequences), 1};
  return {1, std::min(rounded(std::max<std::int64_t>(fresh, 16)), limits_.chunk)};
}

// All the integers of a step are parts of one tensor, so that one copy sends them.
Batch Engine::batch_in(const tw::TensorView& integers, Shape shape) const {
  const auto [sequences, fresh] = shape;
  const std::int64_t lengths = limits_.tokens_in_step(), table = lengths + limits_.sequences;
  return {
      .tokens = integers.slice(0, 0, sequences * fresh).reshape({sequences, fresh}),
      .lengths = integers.slice(0, lengths, lengths + sequences),
      .page_table = integers.slice(0, table, table + sequences * limits_.pages_in_context()).reshape({sequences, -1}),
      .draws = draws_.device,
      .choices = choices_.device};
}

const tw::Graph& Engine::graph_for(Shape shape) {
  if (graphs_.contains(shape)) return graphs_.at(shape);
  const Batch batch = batch_in(integers_.device, shape);
  const tw::Plan plan(stream_.device(), {}, [&](const tw::Stream& stream, auto) { model_.step(stream, batch); });
  // A CUDA graph whose operators were given no workspace would allocate theirs within each replay.
  tw::Workspace workspace{.bytes = stream_.device().uses_host_memory() ? 0 : plan.workspace_bytes()};
  if (const auto bytes = static_cast<std::int64_t>(workspace.bytes); bytes > 0) {
    workspace.data = workspaces_.emplace_back(tw::Tensor::empty(stream_, tw::u8, {bytes})).data();
  }
  const tw::Graph graph(stream_, [&] {
    tw::transfer(stream_, integers_.device, integers_.host);
    tw::transfer(stream_, draws_.device, draws_.host);
    plan.launch(stream_, {}, workspace);
    tw::transfer(stream_, choices_.host, choices_.device);
  });
  return graphs_.emplace(shape, graph).first->second;
}

void Engine::prepare() {
  for (std::int64_t sequences = 1; sequences <= limits_.sequences; ++sequences) graph_for(shape_for(sequences, 1));
  for (std::int64_t fresh = 2; fresh <= limits_.chunk; ++fresh) graph_for(shape_for(1, fresh));
}

// A chunk that is shorter than its step is padded with the tokens before it, whose keys and values are made once more.
// Sequences that only pad the batch have the length 0.
void Engine::write_inputs(std::span<Sequence* const> chosen, Shape shape) {
  std::fill_n(static_cast<int*>(integers_.host.data()), integers_.host.size(), 0);
  auto* draws = static_cast<Draw*>(draws_.host.data());
  std::fill_n(draws, limits_.sequences, Draw{});
  const Batch batch = batch_in(integers_.host, shape);
  for (int row = 0; row < std::ssize(chosen); ++row) {
    const auto row_of = [&](const tw::TensorView& tensor) { return static_cast<int*>(tensor.select(0, row).data()); };
    Sequence& sequence = *chosen[row];
    const std::int64_t length = sequence.cached, taken = std::min(length, shape.second);
    std::copy_n(&sequence.tokens[length - taken], taken, row_of(batch.tokens) + shape.second - taken);
    std::ranges::copy(sequence.pages, row_of(batch.page_table));
    *row_of(batch.lengths) = static_cast<int>(length);
    if (length < std::ssize(sequence.tokens)) continue;
    const Request& request = sequence.request;
    const float uniform = static_cast<float>(sequence.random() >> 40) * 0x1p-24F;
    draws[row] = {request.temperature, static_cast<float>(request.top_k), request.top_p, uniform};
  }
}

void Engine::run_graph(int times) const {
  for (int time = 0; time < times; ++time) last_graph_->launch(stream_);
  stream_.synchronize();
}

std::vector<Token> Engine::step() {
  admit();
  const auto unread = [](const Sequence& sequence) { return std::ssize(sequence.tokens) - sequence.cached; };
  std::vector<Sequence*> chosen;
  for (Sequence& sequence : running_) chosen.push_back(&sequence);
  const auto in_prompt = std::ranges::find_if(running_, [&](const Sequence& sequence) { return unread(sequence) > 1; });
  if (in_prompt != running_.end()) chosen = {&*in_prompt};
  if (chosen.empty()) return {};
  const std::int64_t fresh = std::min(unread(*chosen[0]), limits_.chunk);
  const Shape shape = shape_for(std::ssize(chosen), fresh);
  last_graph_ = &graph_for(shape);
  for (Sequence* sequence : chosen) sequence->cached += fresh;
  write_inputs(chosen, shape);
  run_graph(1);

  std::vector<Token> made;
  const auto* choice = static_cast<const Choice*>(choices_.host.data());
  for (Sequence* sequence : chosen) {
    const auto [token, log_probability] = *choice++;
    if (unread(*sequence) > 0) continue;
    if (!std::isfinite(log_probability)) {
      fail("the logits of prompt {} are not finite after {} tokens: the model's weights may be damaged",
           sequence->number, sequence->cached);
    }
    const int id = sequence->tokens.emplace_back(static_cast<int>(token));
    made.push_back({sequence->number, id, log_probability});
    const bool stops = std::ranges::count(sequence->request.stop_tokens, id) > 0;
    if (!stops && std::ssize(sequence->tokens) < sequence->end) continue;
    free_pages_.insert(free_pages_.end(), sequence->pages.begin(), sequence->pages.end());
    running_.remove_if([&](const Sequence& other) { return &other == sequence; });
  }
  return made;
}

}  // namespace llama
