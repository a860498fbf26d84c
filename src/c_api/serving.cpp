// Contexts, what they hold, and the handlers of the process.
#include "tilewright/serving.hpp"

#include "c_api/boundary.hpp"
#include "runtime/context/entered.hpp"
#include "support/version.hpp"
#include "tilewright/prints.hpp"
#include "tilewright/tuning.hpp"
#include "tilewright/warnings.hpp"

using namespace tw;
using namespace tw::c_api;

struct tw_context {
  Context context;
};

namespace {

std::function<void(std::string_view)> forwarding_to(void (*handler)(void*, const char*), void* context) {
  if (handler == nullptr) return nullptr;
  return [=](std::string_view text) { handler(context, std::string(text).c_str()); };
}

}  // namespace

const char* tw_version() { return release(); }

tw_status tw_set_warning_handler(void (*handler)(void*, const char*), void* context) {
  return guarded([&] { set_warning_handler(forwarding_to(handler, context)); });
}

tw_status tw_set_print_handler(void (*handler)(void*, const char*), void* context) {
  return guarded([&] { set_print_handler(forwarding_to(handler, context)); });
}

tw_status tw_context_create(size_t max_plans, size_t max_kernels, tw_context** context) {
  ContextOptions options;
  if (max_plans != 0) options.max_plans = max_plans;
  if (max_kernels != 0) options.max_kernels = max_kernels;
  return create(context, "context", [&] { return Context(options); });
}

void tw_context_destroy(tw_context* context) { delete context; }

tw_status tw_context_enter(const tw_context* context) {
  return guarded([&] { runtime::enter_context(non_null(context, "context")->context); });
}

tw_status tw_context_leave() { return guarded(runtime::leave_context); }

tw_status tw_set_tuning_settings(const tw_tuning_settings* settings) {
  return guarded([&] {
    const tw_tuning_settings given = read_sized(settings, "settings");
    TuningSettings known{.enabled = given.disabled == 0,
                         .save_buffers = given.skips_saving_buffers == 0,
                         .file = std::string(text_or_empty(given.file))};
    if (given.cpu_seconds != 0) known.cpu_seconds = given.cpu_seconds;
    set_tuning_settings(std::move(known));
  });
}

tw_status tw_warm_up(int64_t least, int64_t most, tw_status (*work)(void*, int64_t), void* context) {
  return guarded([&] {
    non_null(work, "work");
    warm_up(least, most, [&](std::int64_t size) { check_callback(work(context, size)); });
  });
}

tw_status tw_warm_up_sizes(const int64_t* least, const int64_t* most, size_t count,
                           tw_status (*work)(void*, const int64_t*), void* context) {
  return guarded([&] {
    non_null(work, "work");
    std::vector<SizeRange> ranges;
    for (std::size_t index = 0; index < count; ++index) {
      ranges.push_back({non_null(least, "least")[index], non_null(most, "most")[index]});
    }
    warm_up(ranges, [&](std::span<const std::int64_t> sizes) { check_callback(work(context, sizes.data())); });
  });
}

void tw_freeze() { guarded(freeze); }
void tw_thaw() { thaw(); }
int64_t tw_compile_count() { return compile_count(); }

tw_status tw_save_bundle(const char* path) {
  return guarded([&] { save_bundle(non_null(path, "path")); });
}

tw_status tw_load_bundle(const char* path) {
  return guarded([&] { load_bundle(non_null(path, "path")); });
}
