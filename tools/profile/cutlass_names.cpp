// CUTLASS 2:  cutlass_CLASS_[C_]MATH_[A_[B_]]MxN_KxSTAGES_LAYOUTS_alignN
// CUTLASS 3:  cutlass3x_smNN_CLASS_MATH_A_B_SUM_C_D_MxNxK_CLUSTER_STAGES_LAYOUTS_alignN_SCHEDULE
// MATH is a letter for the sum's type, the instruction's shape and "gemm", as in s16816gemm. A pattern may lack any
// part.
#include "profile/cutlass_names.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "profile/tensor_flag.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

using Word = std::string_view;

constexpr Word kDigits = "0123456789";
constexpr std::array<Word, 3> kClasses = {"simt", "tensorop", "wmma"};
constexpr std::array<Word, 15> kWordsOfSchedules = {"warpspecialized", "cooperative", "pingpong", "epi",      "tma",
                                                    "nosmem",          "cpasync",     "stream",   "k",        "fp8",
                                                    "fastaccum",       "cvt",         "grouped",  "schedule", "device"};

bool has_number_after(Word word, Word prefix) {
  return word.starts_with(prefix) && word.find_first_of(kDigits) == prefix.size();
}

/// The type that the first letter of a MATH word gives to the sum, or "".
Word sum_type_of(Word word) {
  constexpr std::array<Word, 6> kTypes = {"f16", "f32", "f64", "s32", "cf32", "cf64"};
  const std::size_t letter = Word("hsdicz").find(word.front());
  const Word ending = word.substr(std::min(word.find_first_not_of("0123456789x", 1), word.size()));
  // A word such as s32 is a type.
  const bool is_math =
      ending == "gemm" || ending == "tf32gemm" || (ending.empty() && (word.size() == 1 || word.size() > 3));
  return letter != Word::npos && is_math ? kTypes[letter] : "";
}

bool is_peculiar_to_cutlass(Word word) {
  return word.starts_with("cutlass") || has_number_after(word, "sm") || has_number_after(word, "align") ||
         std::ranges::count(kClasses, word) > 0 || (word.size() > 1 && !sum_type_of(word).empty());
}

/// Of "128x256x64". None for any other word.
std::vector<int> numbers_of(Word word) {
  std::vector<int> numbers;
  for (const Word part : split(word, 'x')) numbers.push_back(parse_number<int>(part).value_or(-1));
  return std::ranges::min(numbers) < 0 ? std::vector<int>() : numbers;
}

class NameReader {
 public:
  /// Tells whether the word means anything.
  bool read(Word word) {
    if (const Word sum = sum_type_of(word); !sum.empty()) {
      sum_ = sum;
      is_plain_math_ = word.substr(1) == "gemm";
    } else if (std::ranges::count(kClasses, word) > 0) {
      flags_.set("op_class", std::string(word));
    } else if (word == "cutlass3x" || has_number_after(word, "sm")) {
      is_cutlass3_ = true;
    } else if (word.size() <= 3 && word.find_first_not_of("nt") == Word::npos) {
      layouts_ = word;
    } else if (const std::vector<int> numbers = numbers_of(word); !numbers.empty()) {
      read_shape(numbers);
    } else if (is_element_type(word)) {
      types_.push_back(word);
    } else if (word != "gemm" && word != "tf32gemm") {
      return word == "cutlass" || has_number_after(word, "align") || std::ranges::count(kWordsOfSchedules, word) > 0;
    }
    if (word.ends_with("gemm") && types_.size() == 1) result_ = std::exchange(types_, {}).front();
    return true;
  }

  Problem flags() {
    // CUTLASS 2 names only the types that differ from the sum's.
    const bool has_type_of_sum = !is_cutlass3_ && (is_plain_math_ || flags_.has("cta_m"));
    const Word a = type_at(0, has_type_of_sum && sum_ != "s32" ? sum_ : "");
    const Word c = type_at(3, result_.empty() && !is_cutlass3_ ? sum_ : result_);
    const std::array<std::pair<const char*, Word>, 4> tensors = {
        {{"A", a}, {"B", type_at(1, a)}, {"C", c}, {"D", type_at(4, "")}}};
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      const auto [name, type] = tensors[index];
      const Word layout = index < layouts_.size() ? layouts_.substr(index, 1) : "*";
      const std::string text =
          TensorFlag::parse(name, fmt::format("{}:{}", type.empty() ? "*" : type, layout)).to_string();
      if (text != "*") flags_.set(name, text);
    }
    if (const Word sum = type_at(2, sum_); !sum.empty()) flags_.set("accum", std::string(sum));
    return flags_;
  }

 private:
  Word type_at(std::size_t index, Word otherwise) const { return index < types_.size() ? types_[index] : otherwise; }

  /// A cluster has at most 16 blocks, and a pipeline fewer stages.
  void read_shape(const std::vector<int>& numbers) {
    std::vector<const char*> names;
    if (numbers.size() == 1) names = {"stages"};
    if (numbers.size() == 2) names = numbers[1] < 16 ? std::vector{"cta_k", "stages"} : std::vector{"cta_m", "cta_n"};
    if (numbers.size() == 3 && numbers[0] > 16) names = {"cta_m", "cta_n", "cta_k"};
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (numbers[index] > 0) flags_.set(names[index], std::to_string(numbers[index]));
    }
  }

  Problem flags_;
  bool is_cutlass3_ = false;
  bool is_plain_math_ = false;  ///< As in "sgemm".
  Word sum_;
  Word result_;
  Word layouts_;
  std::vector<Word> types_;
};

/// Nothing if they clash.
std::optional<std::string> both(const std::string& given, const std::string& named) {
  if (given.empty() || named.empty() || given == named) return given.empty() ? named : given;
  return std::nullopt;
}

std::optional<std::string> both_tensors(const std::string& name, const std::string& given, const std::string& named) {
  const TensorFlag first = TensorFlag::parse(name, given);
  const TensorFlag second = TensorFlag::parse(name, named);
  const std::optional<std::string> layout = both(first.layout, second.layout);
  if (!layout || (first.type && second.type && first.type->word != second.type->word)) return std::nullopt;
  return TensorFlag{first.type ? first.type : second.type, *layout}.to_string();
}

}  // namespace

std::optional<Problem> flags_of_cutlass_name(std::string_view pattern) {
  std::vector<Word> words;
  for (const Word piece : split(pattern, '*')) std::ranges::copy(split(piece, '_'), std::back_inserter(words));
  std::erase(words, "");
  if (std::ranges::none_of(words, is_peculiar_to_cutlass)) return std::nullopt;
  NameReader reader;
  for (const Word word : words) {
    if (!reader.read(word))
      reject("kernels", fmt::format("'{}' in '{}' names no kind of product that the library has", word, pattern));
  }
  return reader.flags();
}

std::optional<Problem> narrowed(Problem problem, const Problem& flags) {
  for (const auto& [name, text] : flags.values()) {
    const bool is_tensor = name.size() == 1;
    const std::optional<std::string> value =
        is_tensor ? both_tensors(name, problem.text(name), text) : both(problem.text(name), text);
    if (!value) return std::nullopt;
    problem.set(name, *value);
  }
  return problem;
}

}  // namespace tw::profile
