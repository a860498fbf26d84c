// Random nests of branches, loops, switches, calls and jumps, against the same programs run directly.
#include <random>

#include "tilec/harness.hpp"

namespace tw::test {
namespace {

enum class Jump { None, Break, Continue, Return };

/// A statement as text and as an action on the hash `h`, which records the path taken.
struct Statement {
  std::string text;
  std::function<Jump(unsigned& h)> run;
};

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  struct Context {
    int depth = 0;
    bool can_break = false;
    bool can_continue = false;
  };

  /// A call of a new function that takes and returns `h`.
  Statement call(int depth) {
    const Statement body = block({depth});
    const std::string name = fmt::format("f{}", names_++);
    functions += fmt::format("__device__ unsigned {}(unsigned h) {{ {} return h; }}\n", name, body.text);
    return {fmt::format("h = {}(h);", name), [=](unsigned& h) {
              body.run(h);
              return Jump::None;
            }};
  }

  std::string functions;

 private:
  unsigned below(unsigned limit) { return random_() % limit; }

  Statement block(Context context) {
    std::vector<Statement> parts;
    std::string text;
    for (unsigned n = 1 + below(3); n > 0; --n) text += parts.emplace_back(statement(context)).text + "\n";
    return {"{" + text + "}", [=](unsigned& h) {
              Jump jump = Jump::None;
              for (const Statement& part : parts) jump = jump == Jump::None ? part.run(h) : jump;
              return jump;
            }};
  }

  Statement statement(Context context) {
    if (context.depth == 0) return below(3) == 0 ? jump(context) : mix();
    --context.depth;
    switch (below(7)) {
      case 0: return mix();
      case 1: return branch(jump(context), mix());
      case 2: {
        const Statement yes = block(context);
        return branch(yes, block(context));
      }
      case 3: return call(context.depth);
      case 4: return multiway({context.depth, true, context.can_continue});
      default: return loop({context.depth, true, true});
    }
  }

  Statement mix() {
    const unsigned salt = below(1000);
    return {fmt::format("h = h * 31 + {};", salt), [=](unsigned& h) {
              h = h * 31 + salt;
              return Jump::None;
            }};
  }

  Statement jump(Context context) {
    const unsigned pick = below(3);
    if (pick == 0 && context.can_break) return {"break;", [](unsigned&) { return Jump::Break; }};
    if (pick == 1 && context.can_continue) return {"continue;", [](unsigned&) { return Jump::Continue; }};
    return {"return h;", [](unsigned&) { return Jump::Return; }};
  }

  /// A modulus of 1 is written as a constant condition.
  Statement branch(const Statement& yes, const Statement& no) {
    const unsigned modulus = 1 + below(5);
    const std::string test = modulus == 1 ? "1" : fmt::format("h / 8 % {} == 0", modulus);
    return {fmt::format("if ({}) {} else {}", test, yes.text, no.text),
            [=](unsigned& h) { return (h / 8 % modulus == 0 ? yes : no).run(h); }};
  }

  Statement multiway(Context context) {
    const std::vector<Statement> arms = {block(context), block(context), block(context)};
    return {
        fmt::format("switch (h % 4) {{ case 2: {} default: {} case 0: {} }}", arms[0].text, arms[1].text, arms[2].text),
        [=](unsigned& h) {
          constexpr int kEntry[] = {2, 1, 0, 1};
          Jump jump = Jump::None;
          for (int arm = kEntry[h % 4]; arm < 3 && jump == Jump::None; ++arm) jump = arms[arm].run(h);
          return jump == Jump::Break ? Jump::None : jump;
        }};
  }

  /// Three ways to write three iterations.
  Statement loop(Context context) {
    constexpr const char* kForms[] = {"for (int i = 0; i < 3; i++) {}", "{{ int i = 3; while (i--) {} }}",
                                      "{{ int i = 0; do {} while (++i < 3); }}"};
    const Statement body = block(context);
    return {fmt::format(fmt::runtime(kForms[below(3)]), body.text), [=](unsigned& h) {
              for (int i = 0; i < 3; ++i) {
                const Jump jump = body.run(h);
                if (jump == Jump::Return) return jump;
                if (jump == Jump::Break) break;
              }
              return Jump::None;
            }};
  }

  std::mt19937 random_;
  int names_ = 0;
};

class ControlFlow : public OnEachDevice {};
TW_ON_EACH_DEVICE(ControlFlow);

TEST_P(ControlFlow, RandomProgramsTakeTheRightPaths) {
  const unsigned programs = GetParam() == "interp" ? 400 : 16;
  for (unsigned seed = 0; seed < programs; ++seed) {
    Generator generator(seed);
    const Statement program = generator.call(3);
    const std::string source = generator.functions +
                               "__global__ void k(unsigned* x) { unsigned h = x[get_program_id(0)];" + program.text +
                               "x[get_program_id(0)] = h; }";
    std::vector<unsigned> hashes(16);
    std::generate(hashes.begin(), hashes.end(), std::mt19937(seed));
    std::vector<unsigned> expected = hashes;
    for (unsigned& h : expected) program.run(h);
    run(device(), source, hashes.size(), {hashes}, {.num_warps = 1});
    ASSERT_EQ(hashes, expected) << source;
  }
}

}  // namespace
}  // namespace tw::test
