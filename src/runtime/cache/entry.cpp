#include "runtime/cache/entry.hpp"

#include <algorithm>
#include <cstring>

namespace tw::runtime {
namespace {

constexpr std::string_view kTag = "tilewright entry 2\n";

template <class T, class Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

/// Hands each member of `record` to `visit`. The bindings name them all, so a new member is a compile error here.
template <class T, class Visit>
void for_members(T& record, Visit&& visit) {
  if constexpr (Is<T, LaunchPlan>) {
    auto& [guard, scratch_bytes, threads, shared_bytes, blocks_per_multiprocessor, pairs, tensor_maps, blocks,
           may_start_early, cooperative] = record;
    visit(guard, scratch_bytes, threads, shared_bytes, blocks_per_multiprocessor, pairs, tensor_maps, blocks,
          may_start_early, cooperative);
  } else if constexpr (Is<T, TensorMapPlan>) {
    auto& [element_bytes, swizzle_bytes, base, dimensions] = record;
    visit(element_bytes, swizzle_bytes, base, dimensions);
  } else if constexpr (Is<T, Guard>) {
    auto& [arguments, pairs] = record;
    visit(arguments, pairs);
  } else if constexpr (Is<T, HostExpr>) {
    auto& [steps] = record;
    visit(steps);
  } else {
    // Guard::Argument, Guard::Pair, TensorMapPlan::Dimension, HostExpr::Step and ir::TypedFn.
    auto& [first, second, third] = record;
    visit(first, second, third);
  }
}

template <class T>
concept Sequence = requires(T items) {
  items.resize(0);
};

struct Writer {
  std::string bytes;

  template <class... Values>
  void operator()(const Values&... values) {
    (write(values), ...);
  }

  template <class T>
  void write(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      write(value.size());
      bytes += value;
    } else if constexpr (Sequence<T>) {
      write(value.size());
      for (const auto& item : value) write(item);
    } else {
      for_members(value, *this);
    }
  }
};

struct Reader {
  std::string_view rest;
  bool failed = false;

  template <class... Values>
  void operator()(Values&... values) {
    (read(values), ...);
  }

  std::string_view take(std::size_t size) {
    failed |= size > rest.size();
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(taken.size());
    return taken;
  }

  std::size_t take_size() {
    std::size_t size = 0;
    read(size);
    failed |= size > rest.size();
    return failed ? 0 : size;
  }

  template <class T>
  void read(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      const std::string_view taken = take(sizeof value);
      if (!failed) std::memcpy(&value, taken.data(), sizeof value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      value = take(take_size());
    } else if constexpr (Sequence<T>) {
      value.resize(take_size());
      for (auto& item : value) read(item);
    } else {
      for_members(value, *this);
    }
  }
};

}  // namespace

std::uint64_t checksum(std::string_view bytes) {
  // Each step is a bijection of the state, so damage within one word always shows.
  const auto absorb = [](std::uint64_t state, std::uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15;
    return state ^ (state >> 29);
  };
  std::uint64_t state = absorb(1, bytes.size());
  std::uint64_t word = 0;
  for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    state = absorb(state, word);
  }
  for (const char byte : bytes) state = absorb(state, static_cast<unsigned char>(byte));
  return absorb(state, 0);
}

std::uint64_t checksum(const Guard& guard) {
  Writer writer;
  writer(guard);
  return checksum(writer.bytes);
}

std::string encode_entry(std::string_view key, const Variant& variant) {
  Writer body;
  body(key, variant.plan, variant.entry, variant.binary);
  Writer entry{std::string(kTag)};
  entry(checksum(body.bytes));
  return entry.bytes + body.bytes;
}

std::optional<Variant> decode_entry(std::string_view key, std::string_view bytes) {
  Reader reader{bytes};
  if (reader.take(kTag.size()) != kTag) return std::nullopt;
  std::uint64_t stored_checksum = 0;
  reader(stored_checksum);
  if (reader.failed || stored_checksum != checksum(reader.rest)) return std::nullopt;
  if (reader.take(reader.take_size()) != key) return std::nullopt;
  Variant variant;
  reader(variant.plan, variant.entry, variant.binary);
  if (reader.failed || !reader.rest.empty()) return std::nullopt;
  return variant;
}

}  // namespace tw::runtime
