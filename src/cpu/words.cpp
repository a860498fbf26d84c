#include "cpu/words.hpp"

#include "cpu/body.hpp"
#include "cpu/lookahead.hpp"
#include "cpu/transpose.hpp"

namespace tw::cpu {
namespace {

constexpr int kWordBytes = 4;
constexpr int kLinesAhead = 8;

class Packer {
 public:
  Packer(Kernel& kernel, const Lines& from, const Buffer& to, const WordPacking& packing)
      : kernel_(kernel),
        code_(kernel.code),
        from_(from),
        to_(to),
        packing_(packing),
        size_(size_of(from.type)),
        lanes_(register_bytes(kernel.isa) / kWordBytes) {}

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
    return call("load_bytes", u32, lanes_,
                {fmt::format("from + ({}) * pitch + k * {}", line, kWordBytes),
                 fmt::format("{} < lines ? length * {} - k * {} : 0", line, size_, kWordBytes)});
  }

  /// The hardware's prefetcher starts anew on each line.
  void prefetch_ahead(const std::string& line, const std::string& offset) {
    const int ahead = rows_ahead(from_.longest * size_, kLinesAhead);
    code_.line("{};", prefetch(fmt::format("from + ({} + {}) * pitch + {}", line, ahead, offset), Cache::First));
  }

  void copy() {
    code_.line("for (i64 at = 0; at < {}; ++at) {{", packing_.extent);
    code_.line("for (i64 k = 0; k < {}; k += {}) {{", packing_.words, lanes_);
    prefetch_ahead("at", fmt::format("k * {}", kWordBytes));
    code_.line("{};", call("store", u32, lanes_, {target(), words_of("at") + " ^ " + flips()}));
    code_.close();
    code_.close();
  }

  /// A square that reaches past the operand is first copied, with zeros round it.
  void transpose() {
    const std::string function = define_transpose(kernel_, u32, to_.strides[0]);
    const std::string edge = kernel_.allocate(std::int64_t{lanes_} * kCacheLine);
    code_.line("for (i64 at = 0; at < {}; at += {}) {{", packing_.extent, lanes_);
    code_.line("for (i64 k = 0; k < {}; k += {}) {{", packing_.words, lanes_);
    const std::string to = target();
    code_.line("if (at + {0} <= lines && (k + {0}) * {1} <= length) {{", lanes_, kWordBytes / size_);
    code_.line("for (i64 line = at + {}; line < at + {}; ++line) {{", lanes_ - kLinesAhead, 2 * lanes_ - kLinesAhead);
    prefetch_ahead("line", fmt::format("k * {}", kWordBytes));
    code_.close();
    code_.line("{}(from + at * pitch + k * {}, pitch, {});", function, kWordBytes, to);
    code_.line("continue;");
    code_.close();
    code_.line("for (i64 line = 0; line < {}; ++line) {};", lanes_,
               call("store", u32, lanes_, {fmt::format("{} + line * {}", edge, kCacheLine), words_of("at + line")}));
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
              fmt::format("{} < (i32)({} < lines ? length - at : 0)", call("lanes", i32, lanes_, {"0"}), line));
        }
        words += fmt::format(" ^ {} << {}", call(is_inside ? "load" : "load_masked", element, lanes_, arguments),
                             part * bits_of(element));
      }
      code_.line("{};", call("store", u32, lanes_, {to, words}));
    };
    code_.line("for (i64 k = 0; k < {}; ++k) {{", packing_.words);
    code_.line("for (i64 at = 0; at < {}; at += {}) {{", packing_.extent, lanes_);
    const std::string to = target();
    code_.line("if ((k + 1) * {} <= lines && at + {} <= length) {{", in_word, lanes_);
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
  const int lanes_;
};

}  // namespace

int elements_in_word(Isa isa, DType type) {
  using enum Feature;
  if (type == i8 || type == u8) return isa.has(isa.has(Avx512) ? Avx512Vnni : AvxVnni) || isa.has(NeonDot) ? 4 : 1;
  return type == bf16 && (isa.has(Avx512Bf16) || isa.has(NeonBf16)) ? 2 : 1;
}

void emit_word_packing(Kernel& kernel, const Lines& from, const Buffer& to, const WordPacking& packing) {
  Packer(kernel, from, to, packing).emit();
}

}  // namespace tw::cpu
