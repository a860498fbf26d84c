#include "runtime/tuning/tuner.hpp"

#include <algorithm>
#include <bit>

#include "runtime/kernel/arg.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "support/hash.hpp"
#include "support/per_thread.hpp"
#include "support/report.hpp"

namespace tw::tuning {
namespace {

using runtime::Access;
using Kind = Access::ArgKind;

const runtime::Signature& signature_of(const Kernel& kernel) { return Access::state(kernel).signature(); }

Arg argument_of(const Call& call, int param) {
  return Access::state(call.kernel()).specializer->converted(param, Access::state(call).args[param]);
}

bool is_integer(const Arg& arg) { return Access::kind(arg) == Kind::Signed || Access::kind(arg) == Kind::Unsigned; }
bool has_items(const Arg& arg) { return Access::kind(arg) == Kind::Tuple || Access::kind(arg) == Kind::Descriptor; }
bool is_buffer(const Arg& arg) { return Access::kind(arg) == Kind::Tensor || Access::kind(arg) == Kind::Pointer; }

/// The power of two that the integer's size reaches, as its exponent.
int magnitude_of(const Arg& integer) {
  const Bits bits = Access::bits(integer);
  const Bits size = Access::kind(integer) == Kind::Signed && bits >> 63 != 0 ? -bits : bits;
  return size == 0 ? 0 : static_cast<int>(std::bit_width(size - 1));
}

template <class Visit>
void for_each_buffer(const Arg& arg, const Visit& visit) {
  if (is_buffer(arg)) visit(arg);
  if (!has_items(arg)) return;
  for (const Arg& item : Access::items(arg)) for_each_buffer(item, visit);
}

/// Not the address of a buffer.
void add_value(runtime::Key& key, const Arg& arg) {
  key.add(static_cast<std::uint64_t>(Access::kind(arg)) << 8 |
          static_cast<std::uint64_t>(Access::dtype(arg).value_or(i32)));
  if (!is_buffer(arg)) key.add(Access::bits(arg));
  if (Access::kind(arg) == Kind::Constant) key.add_constant(Access::constant(arg));
  if (!has_items(arg)) return;
  key.add(Access::items(arg).size());
  for (const Arg& item : Access::items(arg)) add_value(key, item);
}

std::string text_of(const Arg& arg) {
  if (has_items(arg)) return fmt::format("({})", join(Access::items(arg), text_of, ","));
  if (is_buffer(arg)) return "*";
  // A precompiled kernel holds an f32 where its original holds the caller's double.
  if (Access::kind(arg) == Kind::Real) return fmt::format("{:g}", std::bit_cast<double>(Access::bits(arg)));
  return runtime::as_constant(arg)->to_string();
}

/// A raw pointer has none.
std::vector<Region> regions_of(const Call& call, const std::vector<int>& params) {
  const Access::CallState& state = Access::state(call);
  std::vector<Region> regions;
  for (const int param : params) {
    for_each_buffer(state.args[param], [&](const Arg& one) {
      regions.push_back({Access::first_byte(one), Access::end_byte(one)});
    });
  }
  return regions;
}

std::vector<int> positions_of(const Kernel& kernel, const std::vector<std::string>& names) {
  std::vector<int> positions;
  for (const std::string& name : names) positions.push_back(kernel.slot(name).index);
  return positions;
}

/// The ways in which a file may be saved, first with LF and no byte order mark. Results are kept under that one, but
/// release 0.1 kept them under the file's own.
std::vector<std::string> spellings_of(const std::string& source) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  std::string plain;
  std::string with_returns;
  for (std::size_t at = source.starts_with(kMark) ? kMark.size() : 0; at < source.size(); ++at) {
    if (source.compare(at, 2, "\r\n") == 0) continue;
    if (source[at] == '\n') with_returns += '\r';
    with_returns += source[at];
    plain += source[at];
  }
  return {plain, source, with_returns, std::string(kMark) + plain, std::string(kMark) + with_returns};
}

}  // namespace

Tuner::Tuner(const Kernel& kernel) : may_measure_(!Access::state(kernel).options.checked) {
  const KernelOptions& options = Access::state(kernel).options;
  const Access::ModuleState& module = Access::state(Access::state(kernel).module);
  subject_ = {kernel.name(),
              fmt::format("{} {} {} {} {} {}", options.num_warps, options.num_stages, options.fuse_multiply_add,
                          options.force_sm80_path, options.max_multiprocessors, options.num_blocks) +
                  (options.path_of_arch > 0 ? fmt::format(" path {}", options.path_of_arch) : "") +
                  (options.schedule > 0 ? fmt::format(" schedule {}", options.schedule) : "")};
  for (const Config& config : kernel.configs()) names_.push_back(name_of(config));
  restored_ = positions_of(kernel, options.tuning.restore_value);
  zeroed_ = positions_of(kernel, options.tuning.reset_to_zero);
  find_key_parts(kernel, options.tuning);
  adopt(kernel, module.constants);
  adopt(kernel, options.constants);
  std::vector<std::string> identities;
  for (const std::string& text : spellings_of(module.source.text)) {
    identities.push_back(fmt::format("{:x} {}", checksum_of_version_1(text), subject_.identity));
  }
  subject_.identity = identities.front();
  subject_.other_identities.assign(identities.begin() + 1, identities.end());
}

void Tuner::find_key_parts(const Kernel& kernel, const TuningOptions& options) {
  const std::span<const Parameter> parameters = kernel.parameters();
  for (const int param : options.key ? positions_of(kernel, *options.key) : std::vector<int>()) {
    key_.push_back({parameters[param].name, param, parameters[param].default_value.value_or(Constant())});
  }
  for (int param = 0; !options.key && param < count(parameters); ++param) {
    const Parameter& parameter = parameters[param];
    if (parameter.kind == Parameter::Kind::Pointer) continue;
    key_.push_back({parameter.name, param, parameter.default_value.value_or(Constant()),
                    parameter.kind != Parameter::Kind::Constant});
  }
}

/// A constant that stands for an argument counts as that argument does, so a precompiled kernel finds its results.
void Tuner::adopt(const Kernel& kernel, const Constants& constants) {
  for (const auto& [name, value] : constants) {
    if (!signature_of(kernel).find(name)) subject_.identity += fmt::format("\n{}={}", name, value.to_string());
    for (KeyPart& part : key_) {
      if (part.name == name) part.otherwise = value;
    }
  }
}

Tuner::Tuner(const Tuner& original, const Kernel& precompiled)
    : subject_(original.subject_), names_(original.names_), key_(original.key_), may_measure_(false) {
  for (KeyPart& part : key_) part.param = signature_of(precompiled).find(part.name);
}

void Tuner::describe(runtime::Key& key, const Stream& stream, const Call& call) const {
  key.add(reinterpret_cast<std::uintptr_t>(&runtime::backend_of(stream)));
  for (const KeyPart& part : key_) {
    if (!part.param) continue;
    const Arg arg = argument_of(call, *part.param);
    if (!part.by_magnitude) {
      add_value(key, arg);
    } else {
      key.add(is_integer(arg) ? 1 + magnitude_of(arg) : 0);
    }
  }
  for (int param = 0; param < count(call.kernel().parameters()); ++param) {
    for_each_buffer(argument_of(call, param), [&](const Arg& buffer) {
      key.add(static_cast<std::uint64_t>(param) << 8 | static_cast<std::uint64_t>(Access::dtype(buffer).value_or(u8)));
    });
  }
}

std::string Tuner::key_of(const Call& call) const {
  std::vector<std::string> parts;
  for (const KeyPart& part : key_) {
    Arg arg = part.param ? argument_of(call, *part.param) : Access::omitted();
    if (Access::kind(arg) == Kind::Omitted) arg = part.otherwise;
    if (!part.by_magnitude && Access::kind(arg) != Kind::Null) parts.push_back(part.name + '=' + text_of(arg));
    if (part.by_magnitude && is_integer(arg)) parts.push_back(fmt::format("{}<=2^{}", part.name, magnitude_of(arg)));
  }
  for (int param = 0; param < count(call.kernel().parameters()); ++param) {
    for_each_buffer(argument_of(call, param), [&](const Arg& buffer) {
      parts.push_back(fmt::format("{}:{}", call.kernel().parameters()[param].name,
                                  tw::name_of(Access::dtype(buffer).value_or(u8))));
    });
  }
  return join(parts, std::identity(), " ");
}

std::optional<std::size_t> Tuner::find(const Stream& stream, const Call& call) const {
  const Spare<runtime::Key> key;
  describe(*key, stream, call);
  const auto found = chosen_.find(*key);
  return found ? std::optional(*found) : std::nullopt;
}

std::size_t Tuner::choose(const Stream& stream, const Call& call, const GridFunction* grid) {
  runtime::ContextState& context = *Access::state(call.kernel()).context;
  const runtime::Override kernels(runtime::this_thread.context, &context);
  Problem problem{.subject = {subject_.kernel, subject_.identity, key_of(call), subject_.other_identities},
                  .restored = regions_of(call, restored_),
                  .zeroed = grid != nullptr ? regions_of(call, zeroed_) : std::vector<Region>(),
                  .may_measure = may_measure_ && grid != nullptr};
  const std::vector<std::size_t> configs = Access::state(call).candidates(stream.device());
  for (const std::size_t config : configs) {
    problem.candidates.push_back(
        candidate_of(names_[config], stream, Call(call).pin(config), grid != nullptr ? *grid : GridFunction()));
  }
  Choice choice = tuning::choose(stream, problem);
  choice.index = configs[choice.index];
  if (choice.origin == Choice::Origin::Provisional || (grid == nullptr && may_measure_)) return choice.index;
  runtime::Key key;
  describe(key, stream, call);
  // What stands in for a winner after the freeze does not replace it.
  if (!context.is_frozen() || !chosen_.find(key)) chosen_.keep(key, std::make_shared<std::size_t>(choice.index));
  return choice.index;
}

}  // namespace tw::tuning
