#include "runtime/context/entered.hpp"

#include "support/per_thread.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

struct Entered {
  /// The innermost first, for a thread that ends within them.
  ~Entered() {
    while (!scopes.empty()) scopes.pop_back();
  }

  std::deque<Context::Scope> scopes;
};

}  // namespace

void enter_context(const Context& context) { per_thread<Entered>().scopes.emplace_back(context); }

void leave_context() {
  std::deque<Context::Scope>& scopes = per_thread<Entered>().scopes;
  if (scopes.empty()) refuse("this thread has entered no context");
  scopes.pop_back();
}

}  // namespace tw::runtime
