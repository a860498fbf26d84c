// Runs the console blocks of the docs. In what they show of the output, "..." stands for any text.
#include "support/text.hpp"
#include "tool/fixture.hpp"

namespace tw::tool {
namespace {

struct Example {
  std::string command;
  std::string output;
};

std::vector<Example> examples_in(const std::string& page) {
  std::vector<Example> examples;
  bool in_block = false;
  for (const std::string_view line : split(page, '\n')) {
    if (line.starts_with("```")) {
      in_block = line == "```console";
    } else if (in_block && line.starts_with("$ ")) {
      examples.push_back({std::string(line.substr(2))});
    } else if (in_block && examples.back().command.ends_with('\\')) {
      examples.back().command += '\n' + std::string(line);
    } else if (in_block) {
      examples.back().output += std::string(line) + '\n';
    }
  }
  return examples;
}

bool fits(std::string_view text, std::string_view pattern) {
  const std::size_t gap = pattern.find("...");
  if (gap == std::string_view::npos) return text == pattern;
  if (!text.starts_with(pattern.substr(0, gap))) return false;
  for (std::size_t rest = gap; rest <= text.size(); ++rest) {
    if (fits(text.substr(rest), pattern.substr(gap + 3))) return true;
  }
  return false;
}

TEST_F(Tool, PrintsWhatTheDocsShow) {
  for (const char* page : {"README.md", "docs/checking.md", "docs/command-line.md", "docs/embedding.md", "docs/gpu.md",
                           "docs/triton.md", "docs/tuning.md", "docs/profiler.md", "docs/tutorial.md"}) {
    const std::vector<Example> examples = examples_in(read_file(page).value());
    EXPECT_FALSE(examples.empty()) << page;
    for (const Example& example : examples) {
      const Outcome outcome = shell(example.command);
      EXPECT_EQ(outcome.status, 0) << example.command << '\n' << outcome.err;
      EXPECT_TRUE(fits(outcome.out, example.output)) << example.command << '\n' << outcome.out;
    }
  }
}

}  // namespace
}  // namespace tw::tool
