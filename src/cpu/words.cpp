#include "cpu/words.hpp"

#include "cpu/body.hpp"
#include "cpu/transpose.hpp"

namespace tw::cpu {
namespace {

constexpr int kWordBytes = 4;
constexpr int kLinesAhead = 8;
constexpr int kLanes = register_bytes(Isa::Avx512) / kWordBytes;

class Packer {
 public:
  Packer(Kernel& kernel, const Lines& from, const Buffer& to, const WordPacking& packing)
      : kernel_(kernel), code_(kernel.code), from_(from), to_(to), packing_(packing), size_(size_of(from.type)) {}

  void emit() {
    code_.line("{{");
    code_.line("const u64 from = {};", from_.address);
    code_.line("const i64 pitch = {}, lines = {}, length = {};", from_.pitch, from_.count, from_.length);
    if (from_.axis == packing_.side) {
      interleave();
    } else if (packing_.side == 0) {
      copy();
    } else {
      transpose();
    }
    code_.close();
  }

 private:
  std::string flips() const { return packing_.flips_signs ? kSignBits : "0"; }

  /// The address of the word `k` of the row or column `at`.
  std::string target() {
    Body body(kernel_);
    const Expr address = body.address(to_, packing_.side == 0 ? Point{{"at"}, {"k"}} : Point{{"k"}, {"at"}});
    code_.append(body.row());
    return address.text;
  }

  /// A vector of the words from `k` on, where lines run along k.
  std::string words_of(const std::string& line) const {
    return call("load_bytes", u32, kLanes,
                {fmt::format("from + ({}) * pitch + k * {}", line, kWordBytes),
                 fmt::format("{} < lines ? length * {} - k * {} : 0", line, size_, kWordBytes)});
  }

  /// The hardware's prefetcher starts anew on each line.
  void prefetch_ahead(const std::string& line, const std::string& offset) {
    code_.line("{};", prefetch(fmt::format("from + ({} + {}) * pitch + {}", line, kLinesAhead, offset), Cache::First));
  }

  void copy() {
    code_.line("for (i64 at = 0; at < {}; ++at) {{", packing_.extent);
    code_.line("for (i64 k = 0; k < {}; k += {}) {{", packing_.words, kLanes);
    prefetch_ahead("at", fmt::format("k * {}", kWordBytes));
    code_.line("{};", call("store", u32, kLanes, {target(), words_of("at") + " ^ " + flips()}));
    code_.close();
    code_.close();
  }

  /// A square that reaches past the operand is first copied, with zeros round it.
  void transpose() {
    const std::string function = define_transpose(kernel_, u32, to_.strides[0]);
    const std::string edge = kernel_.allocate(std::int64_t{kLanes} * kCacheLine);
    code_.line("for (i64 at = 0; at < {}; at += {}) {{", packing_.extent, kLanes);
    code_.line("for (i64 k = 0; k < {}; k += {}) {{", packing_.words, kLanes);
    const std::string to = target();
    code_.line("if (at + {0} <= lines && (k + {0}) * {1} <= length) {{", kLanes, kWordBytes / size_);
    code_.line("for (i64 line = at + {}; line < at + {}; ++line) {{", kLanes - kLinesAhead, 2 * kLanes - kLinesAhead);
    prefetch_ahead("line", fmt::format("k * {}", kWordBytes));
    code_.close();
    code_.line("{}(from + at * pitch + k * {}, pitch, {});", function, kWordBytes, to);
    code_.line("continue;");
    code_.close();
    code_.line("for (i64 line = 0; line < {}; ++line) {};", kLanes,
               call("store", u32, kLanes, {fmt::format("{} + line * {}", edge, kCacheLine), words_of("at + line")}));
    code_.line("{}({}, {}, {});", function, edge, kCacheLine, to);
    code_.close();
    code_.close();
  }

  /// Each line is one k, so a word takes an element from each of several.
  void interleave() {
    const int in_word = kWordBytes / size_;
    const DType element = unsigned_of_size(size_);
    const auto write_words = [&](const std::string& to, bool is_inside) {
      std::string words = flips();
      for (int part = 0; part < in_word; ++part) {
        const std::string line = fmt::format("(k * {} + {})", in_word, part);
        std::vector<std::string> arguments = {fmt::format("from + {} * pitch + at * {}", line, size_)};
        if (!is_inside) {
          arguments.push_back(
              fmt::format("{} < (i32)({} < lines ? length - at : 0)", call("lanes", i32, kLanes, {"0"}), line));
        }
        words += fmt::format(" ^ {} << {}", call(is_inside ? "load" : "load_masked", element, kLanes, arguments),
                             part * bits_of(element));
      }
      code_.line("{};", call("store", u32, kLanes, {to, words}));
    };
    code_.line("for (i64 k = 0; k < {}; ++k) {{", packing_.words);
    code_.line("for (i64 at = 0; at < {}; at += {}) {{", packing_.extent, kLanes);
    const std::string to = target();
    code_.line("if ((k + 1) * {} <= lines && at + {} <= length) {{", in_word, kLanes);
    for (int part = 0; part < in_word; ++part)
      prefetch_ahead(fmt::format("k * {} + {}", in_word, part), fmt::format("at * {}", size_));
    write_words(to, true);
    code_.line("}} else {{");
    write_words(to, false);
    code_.close();
    code_.close();
    code_.close();
  }

  Kernel& kernel_;
  Code& code_;
  const Lines& from_;
  const Buffer& to_;
  const WordPacking& packing_;
  const int size_;
};

}  // namespace

int elements_in_word(Isa isa, DType type) {
  if (type == i8 || type == u8) return isa >= Isa::Avx512Vnni ? 4 : 1;
  return type == bf16 && isa >= Isa::Avx512Bf16 ? 2 : 1;
}

void emit_word_packing(Kernel& kernel, const Lines& from, const Buffer& to, const WordPacking& packing) {
  Packer(kernel, from, to, packing).emit();
}

}  // namespace tw::cpu
