#include "fuzz/engine/check.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "front/tilec/tilec.hpp"
#include "interp/interpreter.hpp"
#include "passes/bounds.hpp"
#include "passes/messages.hpp"
#include "passes/pipeline.hpp"
#include "runtime/access.hpp"
#include "runtime/compile/codegen.hpp"
#include "runtime/devices/backend.hpp"
#include "runtime/messages/log.hpp"
#include "sim/simulator.hpp"

namespace tw::fuzz {
namespace {

using Bytes = std::vector<std::uint8_t>;

/// Far more than any sample needs, so that a miscompiled loop ends in a report.
constexpr std::int64_t kInstructionLimit = 200'000'000;

struct DoesNotFit {};

bool agrees(const Sample& sample, const Buffer& buffer, Bits got, Bits expected) {
  if (!is_float(buffer.type)) return false;
  const double a = to_double(buffer.type, got);
  const double b = to_double(buffer.type, expected);
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  if (buffer.contents != Contents::Approximate) return a == b && sample.has_open_zeros;
  return std::fabs(a - b) <= (buffer.type == f64 ? 0x1p-48 : 0x1p-20) * std::max(1.0, std::fabs(b));
}

/// The start of an error's cause, without its place and its numbers.
std::string kind_of(std::string_view message) {
  constexpr std::size_t kLength = 40;
  if (const std::size_t cause = message.find("error: "); cause != std::string_view::npos)
    message.remove_prefix(cause + 7);
  std::string kind;
  for (const char c : message.substr(0, message.find_first_of("\n'"))) {
    if ((c < '0' || c > '9') && kind.size() < kLength) kind += c;
  }
  return kind;
}

class Checker {
 public:
  Checker(const Sample& sample, const Hook& hook) : sample_(sample), hook_(hook), image_(sample) {
    const tilec::Unit unit({"generated.tc", sample.source}, {});
    ir::Function lowered = unit.lower(unit.entry_names().front());
    if (sample.options.checked) lowered = passes::check_accesses(lowered);
    // No generated address wraps, so the reference can do without the pass that makes offsets exact.
    const ir::Function reference = passes::lower_messages(lowered);
    if (reference.params.size() == arguments(0).size() + passes::kMessageArguments) {
      log_offset_ = round_up(count(image_.bytes), Image::kAlignment);
      image_.bytes.resize(log_offset_ + runtime::kLogBytes);
    }
    if (reference.params.size() != arguments(0).size()) throw CallError("the arguments do not match the kernel");
    expected_ = on_host([&](Bits base) { interp::run(reference, sample.grid, arguments(base)); });
    if (sample.options.checked) expect_no_stray_access();
    optimized_ = passes::optimize(passes::finish(lowered));
  }

  /// Empty if the device agrees with the reference.
  std::string difference_on(Device device) const {
    const Bytes result = run(device);
    if (result == expected_) return "";
    Bytes rest = result;
    for (int index = 0; index < count(sample_.buffers); ++index) {
      if (std::string text = difference_in(index, result); !text.empty()) return text;
      std::copy_n(&expected_[image_.offsets[index]], bytes_of(index), &rest[image_.offsets[index]]);
    }
    const auto stray = std::mismatch(rest.begin(), rest.end(), expected_.begin()).first;
    if (stray != rest.end() && log_offset_ > 0 && stray - rest.begin() >= log_offset_) {
      return fmt::format("a wrong log of asserts and prints, at byte {}", stray - rest.begin() - log_offset_);
    }
    return stray == rest.end() ? "" : fmt::format("a write outside the buffers, at byte {}", stray - rest.begin());
  }

 private:
  /// The generator keeps every access inside its buffer, so a report would be a false one.
  void expect_no_stray_access() const {
    if (log_offset_ == 0) return;
    constexpr int kDetails = passes::message_log::kFirstFailure + passes::message_log::kHeaderWords + 1;
    passes::StrayAccess access{};
    std::memcpy(&access, &expected_[log_offset_ + kDetails * sizeof(Bits)], sizeof access);
    if (access.first != access.end) throw CallError("checked mode reports an access that is inside its buffer");
  }

  int bytes_of(int buffer) const { return sample_.buffers[buffer].elements * size_of(sample_.buffers[buffer].type); }

  std::string difference_in(int index, const Bytes& result) const {
    const Buffer& buffer = sample_.buffers[index];
    const int size = size_of(buffer.type);
    std::string first;
    int wrong = 0;
    for (int i = 0, at = image_.offsets[index]; i < buffer.elements; ++i, at += size) {
      if (std::memcmp(&result[at], &expected_[at], size) == 0) continue;
      const Bits got = read_scalar(buffer.type, &result[at]);
      const Bits expected = read_scalar(buffer.type, &expected_[at]);
      if (agrees(sample_, buffer, got, expected) || wrong++ > 0) continue;
      first = fmt::format("element {} is {}, not {}", i, format_scalar(buffer.type, got),
                          format_scalar(buffer.type, expected));
    }
    if (wrong == 0) return "";
    const auto owner = std::find_if(sample_.arguments.begin(), sample_.arguments.end(),
                                    [&](const Argument& argument) { return argument.buffer == index; });
    return fmt::format("a wrong result\n{} of {} elements of {} differ; {}", wrong, buffer.elements, owner->name,
                       first);
  }

  std::vector<Bits> arguments(Bits base) const {
    std::vector<Bits> values;
    for (const Argument& argument : sample_.arguments) {
      values.push_back(argument.buffer < 0
                           ? argument.value
                           : base + image_.offsets[argument.buffer] + argument.value * size_of(argument.type));
    }
    for (const Argument& argument : sample_.arguments) {
      if (argument.buffer < 0 || !sample_.options.checked) continue;
      const Bits first = base + image_.offsets[argument.buffer];
      values.insert(values.end(), {first, first + bytes_of(argument.buffer)});
    }
    if (log_offset_ > 0) values.insert(values.end(), {base + log_offset_, 1});
    return values;
  }

  /// Hidden facts stand for the variant that another launch compiled, which must be right for this one too.
  runtime::Knowledge knowledge() const {
    Random random(sample_.seed);
    runtime::Knowledge result;
    for (const Bits value : arguments(Image::kAlignment)) {
      result.known.push_back(sample_.hides_facts && random.below(3) == 0 ? 0 : facts_of(value));
    }
    result.are_disjoint = [this](int first, int second) {
      return !sample_.hides_facts && sample_.arguments[first].buffer != sample_.arguments[second].buffer;
    };
    return result;
  }

  runtime::Generated generate_for(const runtime::Target& target) const {
    try {
      return runtime::generate(optimized_, knowledge(), sample_.options, target);
    } catch (const KernelError& error) {
      if (std::string_view(error.what()).find("shared memory") != std::string_view::npos) throw DoesNotFit{};
      throw;
    }
  }

  Bytes on_host(const std::function<void(Bits base)>& launch) const {
    Bytes room(image_.bytes.size() + Image::kAlignment);
    const Bits base = round_up<Bits>(reinterpret_cast<Bits>(room.data()), Image::kAlignment);
    auto* memory = reinterpret_cast<std::uint8_t*>(base);
    std::copy(image_.bytes.begin(), image_.bytes.end(), memory);
    launch(base);
    return {memory, memory + image_.bytes.size()};
  }

  void simulate(const runtime::Variant& variant, Bits base) const {
    sim::Options options{.seed = static_cast<std::uint64_t>(sample_.seed),
                         .multiprocessors = sample_.multiprocessors,
                         .instruction_limit = kInstructionLimit};
    for (int index = 0; index < count(sample_.buffers); ++index) {
      options.memory.push_back({base + image_.offsets[index], base + image_.offsets[index] + bytes_of(index)});
    }
    if (log_offset_ > 0) options.memory.push_back({base + log_offset_, base + image_.bytes.size()});
    std::optional<cuda::thread::Kernel> changed;
    if (hook_) hook_(changed.emplace(*variant.threads));
    sim::run(changed ? *changed : *variant.threads, variant.plan, sample_.grid, arguments(base), options);
  }

  Bytes run(Device device) const {
    if (device.kind() == Device::Kind::Interpreter) {
      return on_host([&](Bits base) { interp::run(optimized_, sample_.grid, arguments(base)); });
    }
    runtime::Backend& backend = runtime::Access::backend(device);
    runtime::Generated generated = generate_for(backend.target());
    if (device.kind() == Device::Kind::Simulator) return on_host([&](Bits base) { simulate(generated.variant, base); });

    generated.variant.binary = runtime::assemble(generated.source, sample_.options, backend.target()).binary;
    const auto executable = backend.load(std::make_shared<const runtime::Variant>(std::move(generated.variant)));
    const auto launch = [&](Bits base) {
      executable->run({nullptr, sample_.grid, arguments(base), sample_.multiprocessors});
    };
    if (device.uses_host_memory()) return on_host(launch);
    const Tensor memory = Tensor::from(device, image_.bytes);
    launch(reinterpret_cast<Bits>(memory.data()));
    return memory.to_vector<std::uint8_t>();
  }

  const Sample& sample_;
  const Hook& hook_;
  Image image_;
  int log_offset_ = 0;  ///< Of the log of asserts and prints, which follows the buffers if there is one.
  Bytes expected_;
  ir::Function optimized_;
};

}  // namespace

Verdict check(const Sample& sample, std::span<const Device> devices, const Hook& hook) {
  Verdict verdict;
  const auto failed = [&](const std::string& device, const std::string& message) {
    verdict.failure = {device, kind_of(message), message};
    return verdict;
  };
  std::optional<Checker> checker;
  try {
    checker.emplace(sample, hook);
  } catch (const std::exception& error) {
    return failed("reference", error.what());
  }
  for (const Device device : devices) {
    try {
      if (const std::string text = checker->difference_on(device); !text.empty()) return failed(device.name(), text);
    } catch (const DoesNotFit&) {
      ++verdict.refusals;
    } catch (const std::exception& error) {
      return failed(device.name(), error.what());
    }
  }
  return verdict;
}

}  // namespace tw::fuzz
