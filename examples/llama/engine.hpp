// Serves requests: it gives each the pages of the cache that it needs, and decides what each step works on.
#pragma once

#include <list>
#include <map>
#include <random>

#include "model.hpp"

namespace llama {

struct Request {
  std::vector<int> prompt;
  std::int64_t max_tokens = 128;  ///< It also ends when the context is full, or with one of `stop_tokens`.
  std::vector<int> stop_tokens;
  float temperature = 0;  ///< 0 takes the likeliest token.
  int top_k = 0;          ///< 0 keeps all.
  float top_p = 1;
  std::uint64_t seed = 0;
};

struct Token {
  int request = 0;
  int id = 0;
  float log_probability = 0;  ///< The model's own, before the temperature and the filters.
};

class Engine {
 public:
  /// The context is cut to what the model and the cache allow.
  Engine(tw::Device device, const Checkpoint& checkpoint, tw::DType type, const Limits& limits, bool prefetches = true);

  /// Requests are numbered from 0, and start in that order as soon as there is room.
  int submit(Request request);
  bool is_idle() const { return waiting_.empty() && running_.empty(); }
  /// Reads a chunk of one prompt if there is any left, and else makes the next token of every running request.
  std::vector<Token> step();

  /// Runs the last step's work on the device so many times, and waits. Repeating it changes nothing, so it can be
  /// timed.
  void run_graph(int times) const;

  /// Records every graph that a step may need, which compiles all their kernels.
  void prepare();

  const Model& model() const { return model_; }

 private:
  struct Sequence {
    int number;
    Request request;
    std::vector<int> tokens;
    std::int64_t end;  ///< Its greatest length.
    std::mt19937_64 random;
    std::int64_t cached = 0;
    std::vector<int> pages;
  };

  /// A tensor on the device, and its copy in memory that the host can use.
  struct Mirrored {
    Mirrored(const tw::Stream& stream, tw::DType type, const tw::Dims& shape);

    tw::Tensor host, device;
  };

  /// Sequences, and the fresh tokens of each.
  using Shape = std::pair<std::int64_t, std::int64_t>;

  void admit();
  Shape shape_for(std::int64_t sequences, std::int64_t fresh) const;
  Batch batch_in(const tw::TensorView& integers, Shape shape) const;
  const tw::Graph& graph_for(Shape shape);
  void write_inputs(std::span<Sequence* const> chosen, Shape shape);

  tw::Stream stream_;
  Limits limits_;
  std::int64_t vocabulary_;
  Model model_;
  Mirrored integers_, draws_, choices_;
  std::vector<tw::Tensor> workspaces_;
  std::map<Shape, tw::Graph> graphs_;
  const tw::Graph* last_graph_ = nullptr;
  std::vector<int> free_pages_;
  std::list<Sequence> waiting_, running_;
  int requests_ = 0;
};

}  // namespace llama
