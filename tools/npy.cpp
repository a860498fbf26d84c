#include "npy.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "ir/evaluate.hpp"
#include "support/bits.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tw::tool {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMaxHeaderBytes = 1 << 20;

bool numpy_has(DType type) { return type != bf16 && !is_fp8(type); }

/// A descr without its byte order: "f4".
std::string type_code(DType type) {
  if (type == boolean) return "b1";
  return fmt::format("{}{}", name_of(type).front(), size_of(type));
}

class NpyReader {
 public:
  explicit NpyReader(const std::string& path) : path_(path), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!file_) fail(last_system_error());
  }

  Array read(bool header_only) {
    header_ = read_header();
    Array array{.shape = shape(), .column_major = value_of("fortran_order").starts_with("True")};
    const std::string_view descr = quoted(value_of("descr"));
    array.dtype = dtype(descr);
    if (header_only) return array;

    const int width = size_of(array.dtype);
    array.bytes = take(array.size() * width);
    if (descr.starts_with('>')) {
      for (auto at = array.bytes.begin(); at != array.bytes.end(); at += width) std::reverse(at, at + width);
    }
    return array;
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const { refuse("cannot read {}: {}", path_, cause); }

  /// Grows with what the file really holds, so that a wrong header cannot claim all memory.
  std::string take(std::size_t size) {
    constexpr std::size_t kPiece = 16 << 20;
    std::string bytes;
    while (bytes.size() < size) {
      const std::size_t have = bytes.size();
      bytes.resize(std::min(size, have + kPiece));
      const ssize_t got = ::read(file_.get(), bytes.data() + have, bytes.size() - have);
      if (got < 0) fail(last_system_error());
      if (got == 0) fail(fmt::format("it ends {} bytes early", size - have));
      bytes.resize(have + got);
    }
    return bytes;
  }

  std::string read_header() {
    if (take(kMagic.size()) != kMagic) fail("it is not a .npy file");
    const int version = static_cast<unsigned char>(take(2).front());
    if (version < 1 || version > 3) fail(fmt::format("its format has the unknown version {}", version));
    const DType length_type = version == 1 ? u16 : u32;
    const Bits length = read_scalar(length_type, take(size_of(length_type)).data());
    if (length > kMaxHeaderBytes) fail("its header is too long");
    return take(length);
  }

  /// The header, a Python dictionary, from just after that key's colon.
  std::string_view value_of(std::string_view key) const {
    for (const char quote : {'\'', '"'}) {
      const std::size_t at = header_.find(fmt::format("{0}{1}{0}", quote, key));
      if (at == std::string::npos) continue;
      const std::string_view rest = trimmed(std::string_view(header_).substr(at + key.size() + 2));
      if (rest.starts_with(':')) return trimmed(rest.substr(1));
    }
    fail(fmt::format("its header has no '{}'", key));
  }

  std::string_view quoted(std::string_view text) const {
    if (!text.starts_with('\'') && !text.starts_with('"')) fail("it holds records, not numbers");
    return text.substr(1, text.find(text.front(), 1) - 1);
  }

  DType dtype(std::string_view descr) const {
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (const DType type : kAllDTypes) {
      if (numpy_has(type) && code == type_code(type)) return type;
    }
    fail(fmt::format("its elements are '{}', and only bool, integers, f2, f4 and f8 can be read", descr.substr(0, 20)));
  }

  std::vector<std::int64_t> shape() const {
    const std::string_view text = value_of("shape");
    const std::size_t close = text.find(')');
    if (!text.starts_with('(') || close == std::string_view::npos) fail("its shape is not a tuple");
    std::vector<std::string_view> items = split(text.substr(1, close - 1), ',');
    if (trimmed(items.back()).empty()) items.pop_back();
    std::vector<std::int64_t> extents;
    for (std::string_view item : items) {
      item = trimmed(item);
      if (item.ends_with('L')) item.remove_suffix(1);  // As Python 2 wrote them.
      extents.push_back(parse_number<std::int64_t>(item).value_or(-1));
      if (extents.back() < 0) fail("its shape holds something other than sizes");
    }
    return extents;
  }

  std::string path_;
  Descriptor file_;
  std::string header_;
};

}  // namespace

std::int64_t Array::size() const {
  constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;
  std::int64_t elements = 1;
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(elements, extent, &elements) || elements > kMaxElements) {
      refuse("the shape [{}] is too large", join(shape));
    }
  }
  return elements;
}

Array read_npy(const std::string& path, bool header_only) { return NpyReader(path).read(header_only); }

void write_npy(const std::string& path, const Array& array) {
  if (!numpy_has(array.dtype)) return write_npy(path, converted(array, f32));
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}", size_of(array.dtype) == 1 ? '|' : '<',
                  type_code(array.dtype), array.column_major ? "True" : "False", join(array.shape),
                  array.shape.size() == 1 ? "," : "");
  // Version 2 has room for any header. The data start on a multiple of 64 bytes.
  const bool is_long = header.size() > 60000;
  std::string start = std::string(kMagic) + (is_long ? '\2' : '\1') + std::string(is_long ? 5 : 3, '\0');
  header.resize(round_up<std::size_t>(start.size() + header.size() + 1, 64) - start.size() - 1, ' ');
  header += '\n';
  write_scalar(is_long ? u32 : u16, &start[kMagic.size() + 2], header.size());

  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!write_all(file, start + header) || !write_all(file, array.bytes)) {
    refuse("cannot write {}: {}", path, last_system_error());
  }
}

Array converted(Array array, DType dtype) {
  if (dtype == array.dtype) return array;
  const std::size_t elements = array.bytes.size() / size_of(array.dtype);
  std::string bytes(elements * size_of(dtype), '\0');
  for (std::size_t i = 0; i < elements; ++i) {
    const Bits value = read_scalar(array.dtype, &array.bytes[i * size_of(array.dtype)]);
    write_scalar(dtype, &bytes[i * size_of(dtype)], ir::evaluate({ir::Fn::Cast, array.dtype, dtype}, value));
  }
  array.dtype = dtype;
  array.bytes = std::move(bytes);
  return array;
}

}  // namespace tw::tool
