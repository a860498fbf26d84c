#include "runtime/context/context.hpp"

#include "support/locks.hpp"
#include "support/process.hpp"
#include "support/report.hpp"

namespace tw {
namespace runtime {
namespace {

constexpr std::size_t kRecentPrograms = 32;

TuningSettings settings_from_environment() {
  TuningSettings settings{.enabled = environment_switch("TILEWRIGHT_TUNING", true),
                          .save_buffers = environment_switch("TILEWRIGHT_TUNING_SAVE_BUFFERS", true),
                          .file = environment("TILEWRIGHT_TUNING_FILE")};
  if (const std::string text = environment("TILEWRIGHT_TUNING_CPU_SECONDS"); !text.empty()) {
    settings.cpu_seconds = parse_number<double>(text).value_or(-1);
    if (!(settings.cpu_seconds >= 0)) {
      refuse("TILEWRIGHT_TUNING_CPU_SECONDS is '{}', but must be a number, 0 or more", text);
    }
  }
  return settings;
}

}  // namespace

ContextState::ContextState(const ContextOptions& options)
    : plans(options.max_plans),
      expressions(options.max_kernels),
      max_kernels_(options.max_kernels),
      recent_programs_(std::min(kRecentPrograms, options.max_kernels)) {}

void ContextState::set_frozen(bool is_frozen) {
  is_frozen_ = is_frozen;
  start_epoch();
  if (!is_frozen) return;
  for (const std::shared_ptr<Program>& program : live_programs()) pin(program);
}

std::shared_ptr<Program> ContextState::intern(const std::string& digest,
                                              const std::function<std::shared_ptr<Program>()>& make) {
  // Gives the one that now stands.
  const auto offer = [&](const std::shared_ptr<Program>& made) {
    const BriefLock lock(this);
    if (programs_.size() > 2 * programs_after_sweep_) {
      std::erase_if(programs_, [](const auto& other) { return other.second.expired(); });
      programs_after_sweep_ = programs_.size();
    }
    std::weak_ptr<Program>& entry = programs_[digest];
    if (std::shared_ptr<Program> live = entry.lock()) return live;
    entry = made;
    return made;
  };
  std::shared_ptr<Program> program = offer(nullptr);
  if (!program) program = offer(make());
  Key key;
  key.add_text(digest);
  if (!is_closed_) recent_programs_.keep(key, program);
  return program;
}

std::vector<std::shared_ptr<Program>> ContextState::live_programs() {
  std::vector<std::shared_ptr<Program>> live;
  const BriefLock lock(this);
  for (const auto& [digest, entry] : programs_) {
    if (auto program = entry.lock()) live.push_back(std::move(program));
  }
  return live;
}

void ContextState::pin(const std::shared_ptr<Program>& program) {
  const BriefLock lock(this);
  if (!is_closed_) pinned_.insert(program);
}

std::shared_ptr<const void> ContextState::keep_kernel(const Key& key, std::shared_ptr<const void> kernel) {
  if (is_closed_) return kernel;
  if (const std::size_t size = kernels_.size(); size >= max_kernels_) {
    // A kernel was last used when its newest plan was, so the oldest plans go until enough kernels have none.
    std::size_t excess = size - max_kernels_ + max_kernels_ / 8 + 1;
    do {
      excess -= kernels_.drop_oldest(excess, UntypedMemo::Among::Unheld);
    } while (excess > 0 && plans.drop_oldest(plans.size() / 8 + 1) > 0);
    kernels_.drop_oldest(excess);
  }
  return kernels_.keep(key, std::move(kernel));
}

TuningSettings ContextState::tuning_settings() {
  const BriefLock lock(this);
  if (!tuning_settings_) tuning_settings_ = settings_from_environment();
  return *tuning_settings_;
}

TuningSettings ContextState::exchange_tuning_settings(TuningSettings settings) {
  if (!(settings.cpu_seconds >= 0)) refuse("cpu_seconds is {}, but must be 0 or more", settings.cpu_seconds);
  const BriefLock lock(this);
  if (!tuning_settings_) tuning_settings_ = settings_from_environment();
  return std::exchange(*tuning_settings_, std::move(settings));
}

void ContextState::close() {
  decltype(pinned_) pinned;
  {
    const BriefLock lock(this);
    is_closed_ = true;
    pinned.swap(pinned_);
  }
  plans.clear();
  kernels_.clear();
  recent_programs_.clear();
}

ContextState& default_context() {
  static const auto* context = new std::shared_ptr(std::make_shared<ContextState>(ContextOptions()));
  return **context;
}

}  // namespace runtime

Context::Context(const ContextOptions& options) {
  if (options.max_plans == 0 || options.max_kernels == 0) refuse("'max_plans' and 'max_kernels' must be at least 1");
  auto state = std::make_shared<runtime::ContextState>(options);
  state_ = {state.get(), [state](runtime::ContextState* closed) { closed->close(); }};
}

Context::Scope::Scope(Context context)
    : context_(std::move(context)), before_(std::exchange(runtime::this_thread.context, context_.state_.get())) {}

Context::Scope::~Scope() { runtime::this_thread.context = before_; }

TuningSettings tuning_settings() { return runtime::current_context().tuning_settings(); }

TuningSettings set_tuning_settings(TuningSettings settings) {
  return runtime::current_context().exchange_tuning_settings(std::move(settings));
}

}  // namespace tw
