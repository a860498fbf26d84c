#include "runtime/messages/log.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

#include "ir/builder.hpp"
#include "runtime/messages/places.hpp"
#include "support/locks.hpp"
#include "support/report.hpp"
#include "tilewright/prints.hpp"

namespace tw::runtime {
namespace {

using namespace passes::message_log;

struct Site {
  std::string kernel;
  std::shared_ptr<const SourceFile> source;  ///< Keeps `loc` valid.
  Loc loc;
  std::string text;
  bool hex = false;
  bool is_template = false;
  std::vector<ir::Type> operands;
  std::shared_ptr<const Pointees> pointees;  ///< Only for the check of an access.
  int width = 0;                             ///< Of that access, in bytes.
};

/// A BriefLock guards it.
struct Registry {
  std::deque<Site> sites;                     ///< Site n is at n - 1.
  std::map<std::string, Bits> first_numbers;  ///< By all that a kernel's sites show, so that reloading adds nothing.
  PrintHandler handler;
};

thread_local int mutes = 0;

Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

/// Null for a number that no site has, as in a record that is not yet written.
const Site* find_site(Bits number) {
  const BriefLock lock(&registry());
  return number - 1 < registry().sites.size() ? &registry().sites[number - 1] : nullptr;
}

PrintHandler print_handler() {
  const BriefLock lock(&registry());
  return registry().handler;
}

std::string program_of(const Bits* record) { return join(std::span(record + kProgram, 3)); }

/// "2, 5", from a position in row-major order.
std::string coordinates_of(Bits position, const ir::Shape& shape) {
  std::vector<Bits> coordinates(shape.size());
  for (int axis = count(shape) - 1; axis >= 0; --axis) {
    coordinates[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return join(coordinates);
}

std::string value_text(const ir::Type& type, Bits word, bool hex) {
  if (hex || type.is_pointer()) return fmt::format("0x{:0{}x}", word, 2 * size_of(type.storage()));
  return format_scalar(type.dtype, canonical(type.dtype, word));
}

/// A field of the template that names a format gets the number itself. The front end has made sure that it suits.
std::string filled_in(const Site& site, const Bits* words, std::size_t step) {
  std::string line;
  std::size_t operand = 1;
  for (std::string_view rest = site.text; !rest.empty();) {
    const bool is_doubled = rest.starts_with("{{") || rest.starts_with("}}");
    if (is_doubled || rest.front() != '{') {
      line += rest.front();
      rest.remove_prefix(is_doubled ? 2 : 1);
      continue;
    }
    const std::string_view field = rest.substr(0, rest.find('}') + 1);
    rest.remove_prefix(field.size());
    const ir::Type& type = site.operands.at(operand);
    const Bits word = words[operand++ * step];
    if (field == "{}") {
      line += value_text(type, word, site.hex);
    } else if (const Bits bits = canonical(type.storage(), word); is_float(type.storage())) {
      line += fmt::format(fmt::runtime(field), to_double(type.dtype, bits));
    } else {
      line += is_signed(type.storage()) ? fmt::format(fmt::runtime(field), static_cast<std::int64_t>(bits))
                                        : fmt::format(fmt::runtime(field), bits);
    }
  }
  return line;
}

void add_lines(const Site& site, const Bits* record, std::vector<std::string>& lines) {
  const ir::Type& mask = site.operands[0];
  const std::size_t size = mask.size();
  const Bits* columns = record + kHeaderWords;
  // Whether or not the prefix ends in a colon, one stands before the values.
  const std::string prefix =
      count(site.operands) == 1 ? site.text : site.text.substr(0, site.text.find_last_not_of(": ") + 1);
  for (std::size_t element = 0; element < size; ++element) {
    if (columns[element] == 0) continue;
    std::string line = fmt::format("pid ({})", program_of(record));
    if (!mask.is_scalar()) line += fmt::format(" idx ({})", coordinates_of(element, mask.shape));
    if (site.is_template) {
      lines.push_back(line + " " + filled_in(site, columns + element, size));
      continue;
    }
    if (!prefix.empty()) line += " " + prefix;
    for (std::size_t i = 1; i < site.operands.size(); ++i) {
      line += (i == 1 ? ": " : ", ") + value_text(site.operands[i], columns[i * size + element], site.hex);
    }
    lines.push_back(std::move(line));
  }
}

std::string cause_of_failure(const Site& site, const Bits* record) {
  std::string where = fmt::format("in program ({}) of '{}'", program_of(record), site.kernel);
  const ir::Shape& shape = site.operands[0].shape;
  if (!shape.empty()) where += fmt::format(" at element ({})", coordinates_of(record[kHeaderWords], shape));
  if (site.pointees == nullptr)
    return fmt::format("assertion failed {}{}{}", where, site.text.empty() ? "" : ": ", site.text);
  const auto* details = reinterpret_cast<const std::int64_t*>(record + kHeaderWords + 1);
  const passes::StrayAccess access{details[0], details[1], details[2], details[3]};
  return fmt::format("{} out of bounds {}: {}", site.text, where, describe(access, site.width, *site.pointees));
}

}  // namespace

Bits register_sites(const ir::Function& lowered) {
  std::vector<Site> sites;
  const auto pointees = std::make_shared<const Pointees>(pointees_of(lowered));
  std::string key = lowered.name;
  for (const Pointee& pointee : *pointees) key += fmt::format(" {} {}", pointee.name, pointee.bytes);
  for (const ir::Op* op : passes::message_sites(lowered)) {
    Site site{lowered.name,
              nullptr,
              op->loc,
              op->attrs.text,
              op->attrs.hex,
              op->attrs.is_template,
              ir::types_of(op->operands)};
    for (const auto& source : lowered.sources) {
      if (source.get() == op->loc.file) site.source = source;
    }
    site.loc.file = site.source.get();
    if (op->kind == ir::OpKind::Assert && count(op->operands) > 1) {
      site.pointees = pointees;
      site.width = static_cast<int>(op->attrs.bits);
    }
    key += fmt::format("\n{} {} {} {} {} {} {} {}", to_string(site.loc),
                       site.source ? line_of(site.source->text, site.loc.line) : "", site.hex, site.is_template,
                       site.width, site.text.size(), site.text,
                       join(site.operands, [](const ir::Type& type) { return ir::to_string(type); }));
    sites.push_back(std::move(site));
  }
  if (sites.empty()) return 0;
  Registry& all = registry();
  const BriefLock lock(&all);
  const auto [entry, is_new] = all.first_numbers.try_emplace(std::move(key), all.sites.size() + 1);
  if (is_new) std::move(sites.begin(), sites.end(), std::back_inserter(all.sites));
  return entry->second;
}

std::vector<std::string> take_prints(Bits* log) {
  std::vector<std::string> lines;
  if (log[kClaimed] == 0) return lines;
  const Bits end = kPrints + std::min<Bits>(log[kClaimed], kWords - kPrints);
  for (Bits at = kPrints; at < end;) {
    const Site* site = find_site(log[at + kSite]);
    if (site == nullptr) break;
    const Bits next = at + kHeaderWords + site->operands.size() * site->operands[0].size();
    if (next <= end) add_lines(*site, log + at, lines);
    at = next;
  }
  if (log[kDropped] != 0) {
    lines.push_back(fmt::format("{} more prints were dropped: their buffer holds {} MiB until the host waits for it",
                                log[kDropped], kLogBytes >> 20));
  }
  std::fill(log + kClaimed, log + end, 0);
  return lines;
}

bool has_failure(const Bits* log) { return *static_cast<const volatile Bits*>(log + kFailures) != 0; }

std::optional<KernelError> peek_at_failure(const Bits* log) {
  const Bits* record = log + kFirstFailure;
  const Site* site = has_failure(log) ? find_site(record[kSite]) : nullptr;
  if (site == nullptr) return std::nullopt;
  std::string cause = cause_of_failure(*site, record);
  if (log[kFailures] > 1) cause += fmt::format(" (the first of {} failures)", log[kFailures]);
  try {
    fail_at(site->loc, cause);
  } catch (const KernelError& error) {
    return error;
  }
}

std::optional<KernelError> take_failure(Bits* log) {
  std::optional<KernelError> failure = peek_at_failure(log);
  if (failure) std::fill(log, log + kClaimed, 0);
  return failure;
}

void deliver(const std::vector<std::string>& lines, const std::optional<KernelError>& failure) {
  if (!lines.empty() && mutes == 0) {
    const PrintHandler handler = print_handler();
    for (const std::string& line : lines) {
      if (handler) {
        handler(line);
      } else {
        std::puts(line.c_str());
      }
    }
    if (!handler) std::fflush(stdout);
  }
  if (failure) throw KernelError(*failure);
}

MutedPrints::MutedPrints() { ++mutes; }
MutedPrints::~MutedPrints() { --mutes; }

Bits* StreamLogs::log_of(void* stream, const std::function<void*(std::size_t)>& allocate) {
  const std::lock_guard lock(mutex_);
  if (const auto found = logs_.find(stream); found != logs_.end()) return found->second;
  auto* log = static_cast<Bits*>(std::memset(allocate(kLogBytes), 0, kLogBytes));
  return logs_[stream] = log;
}

void StreamLogs::deliver(std::optional<void*> stream) {
  std::vector<std::string> lines;
  std::optional<KernelError> failure;
  std::unique_lock lock(mutex_);
  for (const auto& [its_stream, log] : logs_) {
    if (stream && its_stream != *stream) continue;
    for (std::string& line : take_prints(log)) lines.push_back(std::move(line));
    if (!failure) failure = take_failure(log);
  }
  lock.unlock();
  runtime::deliver(lines, failure);
}

}  // namespace tw::runtime

tw::PrintHandler tw::set_print_handler(PrintHandler handler) {
  const BriefLock lock(&runtime::registry());
  return std::exchange(runtime::registry().handler, std::move(handler));
}
