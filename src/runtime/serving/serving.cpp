#include "tilewright/serving.hpp"

#include "runtime/compile/program.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tw {

using runtime::current_context;

void freeze() { current_context().set_frozen(true); }
void thaw() { current_context().set_frozen(false); }

std::int64_t compile_count() { return current_context().compiles; }

void save_bundle(const std::string& path) {
  runtime::ContextState& context = current_context();
  runtime::Bundle bundle{.calls = context.prepared_calls.all()};
  for (const auto& program : context.live_programs()) program->add_binaries_to(bundle);
  context.bundles.add_to(bundle);
  if (bundle.variants.empty()) {
    refuse("there is nothing to save in {}: no unchecked kernel has been compiled for a CPU or a GPU", path);
  }
  if (!replace_file(path, encode_bundle(bundle), 0444)) refuse("cannot write {}: {}", path, last_system_error());
}

void load_bundle(const std::string& path) {
  constexpr std::size_t kMaxBytes = std::size_t{4} << 30;
  const std::optional<std::string> bytes = read_file(path, kMaxBytes);
  if (!bytes) refuse("cannot read {}: {}", path, last_system_error());
  runtime::Bundle bundle = runtime::decode_bundle(*bytes, path);
  runtime::ContextState& context = current_context();
  for (const auto& [subject, calls] : bundle.calls) {
    for (const auto& [kinds, details] : calls) context.prepared_calls.note(subject, details);
  }
  context.bundles.load(std::move(bundle));
  context.start_epoch();
}

}  // namespace tw
