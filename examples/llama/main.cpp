// The command line. Each line of input is a prompt of token ids, and an empty line or the end serves those so far.
// Each line of output is the number of a prompt, a new token and its log-probability. An empty one says that all ended.
#include <CLI/CLI.hpp>
#include <iostream>

#include "engine.hpp"

namespace {

struct Options {
  std::string model, device = "auto", type = "bf16", bundle, save_bundle;
  bool never_stops = false;
  llama::Limits limits;
  llama::Request request;
};

void add_options(CLI::App& app, Options& options) {
  const CLI::Range size(1, 1 << 24);
  llama::Request& request = options.request;
  llama::Limits& limits = options.limits;
  app.option_defaults()->always_capture_default();
  app.add_option("model", options.model, "A GGUF file, or a folder with config.json and safetensors")->required();
  app.add_option("--device", options.device, "auto, cpu, cuda or cuda:N");
  app.add_option("--type", options.type, "Of the activations and the cache")->check(CLI::IsMember({"bf16", "f32"}));
  app.add_option("--max-tokens", request.max_tokens, "The most new tokens for a prompt")->check(size);
  app.add_flag("--no-stop", options.never_stops, "Go on after the model's end-of-text token");
  app.add_option("--temperature", request.temperature, "0 takes the likeliest token")->check(CLI::Range(0.0, 1e6));
  app.add_option("--top-k", request.top_k, "Keep so many tokens; 0 keeps all")->check(CLI::Range(0, 1 << 24));
  app.add_option("--top-p", request.top_p, "Then keep so much probability")->check(CLI::Range(0.0, 1.0));
  app.add_option("--seed", request.seed, "That of the first prompt. Each further one adds 1");
  app.add_option("--sequences", limits.sequences, "How many are served at once")->check(size);
  app.add_option("--context", limits.context, "The most tokens of a sequence")->check(size);
  app.add_option("--cache-tokens", limits.cache_tokens, "The most of all sequences together")->check(size);
  app.add_option("--page-size", limits.page_size, "The tokens in a page of the cache")->check(size);
  app.add_option("--chunk", limits.chunk, "The tokens of a prompt that one step reads")->check(size);
  CLI::Option* save =
      app.add_option("--save-bundle", options.save_bundle, "Compile every kernel into this file, and end");
  app.add_option("--bundle", options.bundle, "Take every kernel from this file, and compile none")->excludes(save);
}

std::vector<int> parse_tokens(const std::string& line) {
  std::istringstream words(line);
  std::vector<int> tokens;
  for (std::string word; words >> word;) {
    std::istringstream digits(word);
    if (!(digits >> tokens.emplace_back()) || !digits.eof()) llama::fail("'{}' is no token id", word);
  }
  return tokens;
}

void finish_all(llama::Engine& engine) {
  while (!engine.is_idle()) {
    for (const llama::Token& token : engine.step()) {
      std::cout << fmt::format("{} {} {:.6f}\n", token.request, token.id, token.log_probability) << std::flush;
    }
  }
  std::cout << std::endl;
}

void run(const Options& options) {
  const llama::Checkpoint checkpoint = llama::open_checkpoint(options.model);
  if (!options.bundle.empty()) {
    tw::load_bundle(options.bundle);
    tw::freeze();
  }
  llama::Engine engine(tw::Device::named(options.device), checkpoint, *tw::parse_dtype(options.type), options.limits);
  if (!options.bundle.empty() || !options.save_bundle.empty()) engine.prepare();
  if (!options.save_bundle.empty()) return tw::save_bundle(options.save_bundle);

  llama::Request request = options.request;
  if (!options.never_stops) request.stop_tokens = checkpoint.config.stop_tokens;
  for (std::string line; std::getline(std::cin, line);) {
    request.prompt = parse_tokens(line);
    if (request.prompt.empty()) {
      finish_all(engine);
    } else {
      engine.submit(request);
      ++request.seed;
    }
  }
  if (!engine.is_idle()) finish_all(engine);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Continues the prompts on standard input, each a line of token ids, with a Llama model.");
  Options options;
  add_options(app, options);
  try {
    app.parse(argc, argv);
    run(options);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
