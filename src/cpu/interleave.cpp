// A long chain of arithmetic fills a core's scheduler with waiting instructions before the next step's come into
// view. Taking several steps statement by statement gives it independent work.
#include <unordered_set>

#include "cpu/body.hpp"

namespace tw::cpu {

Code Body::interleaved_steps(int steps) const {
  std::unordered_set<std::string_view> locals;
  for (const auto& [text, name] : step_names_) locals.insert(name);

  Code code;
  const auto write_for_each_step = [&](std::string_view statements) {
    for (int step = 0; step < steps; ++step) {
      std::string copy;
      for (std::string_view rest = statements; !rest.empty();) {
        const std::string_view word = next_token(rest);
        if (step > 0 && word == position().text) {
          copy += fmt::format("({} + {})", word, step * lanes_);
        } else {
          copy += step > 0 && locals.contains(word) ? fmt::format("{}_{}", word, step) : word;
        }
      }
      copy.pop_back();
      code.line("{}", copy);
    }
  };
  const std::string_view all = step_.text();
  std::size_t done = 0;
  while (done < std::min(ordered_from_, all.size())) {
    const std::size_t end = all.find('\n', done) + 1;
    write_for_each_step(all.substr(done, end - done));
    done = end;
  }
  if (done < all.size()) write_for_each_step(all.substr(done));
  return code;
}

}  // namespace tw::cpu
