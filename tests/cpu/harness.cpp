#include "cpu/harness.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cmath>
#include <cstring>
#include <random>

#include "cpu/amx_emulator.hpp"
#include "front/tilec/tilec.hpp"
#include "interp/interpreter.hpp"
#include "ir/builder.hpp"
#include "passes/pipeline.hpp"
#include "runtime/host/c_compiler.hpp"
#include "support/files.hpp"

namespace tw::test {
namespace {

/// Memory that ends where a forbidden page begins.
class Fenced {
 public:
  explicit Fenced(std::size_t bytes) : bytes_(bytes), open_(round_up(bytes, kPage)) {
    mapping_ = static_cast<char*>(mmap(nullptr, open_ + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + kPage, open_, PROT_READ | PROT_WRITE);
    std::memset(mapping_ + kPage, 0xFF, open_);
  }
  Fenced(const Fenced&) = delete;
  ~Fenced() { munmap(mapping_, open_ + 2 * kPage); }

  char* data() const { return mapping_ + kPage + open_ - bytes_; }
  bool is_intact_below() const {
    return std::all_of(mapping_ + kPage, data(), [](char byte) { return byte == '\xFF'; });
  }

 private:
  static constexpr std::size_t kPage = 4096;
  std::size_t bytes_;
  std::size_t open_;
  char* mapping_;
};

/// One copy of a launch's arguments.
struct Launch {
  Launch(const ir::Function& kernel, const std::vector<Data>& arguments) {
    for (const ir::Value* param : kernel.body().args) {
      const Data& data = arguments.at(param->position);
      const DType type = param->type.dtype;
      std::vector<Bits> elements = data.bits;
      for (const double number : data.numbers) elements.push_back(from_double(type, number));
      const char* const memory = buffers.emplace_back(elements.size() * size_of(type)).data();
      for (int i = 0; i < count(elements); ++i)
        write_scalar(type, buffers.back().data() + i * size_of(type), elements[i]);
      values.push_back(param->type.is_pointer() ? reinterpret_cast<Bits>(memory) : elements[0]);
    }
  }

  std::deque<Fenced> buffers;
  std::vector<Bits> values;
};

bool matches(DType type, Bits got, Bits expected, const Data& data) {
  if (got == expected || !is_float(type)) return got == expected;
  const double a = to_double(type, got);
  const double b = to_double(type, expected);
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  if (a == b) return data.any_zero;
  return std::max(got, expected) - std::min(got, expected) <= static_cast<Bits>(data.ulps);
}

void compare(const ir::Function& kernel, const std::vector<Data>& arguments, const Launch& got,
             const Launch& expected) {
  for (const ir::Value* param : kernel.body().args) {
    const int position = param->position;
    const Data& data = arguments[position];
    const DType type = param->type.dtype;
    EXPECT_TRUE(got.buffers[position].is_intact_below());
    for (int i = 0; i < count(data.bits) + count(data.numbers); ++i) {
      const Bits ours = read_scalar(type, got.buffers[position].data() + i * size_of(type));
      const Bits theirs = read_scalar(type, expected.buffers[position].data() + i * size_of(type));
      if (matches(type, ours, theirs, data)) continue;
      ADD_FAILURE() << kernel.params[position].name << '[' << i << "] is " << format_scalar(type, ours) << ", not "
                    << format_scalar(type, theirs);
      break;
    }
  }
}

}  // namespace

Data Data::whole(int size, int least, int greatest) {
  static unsigned seed = 0;
  std::mt19937 random(++seed);
  std::vector<double> numbers(size);
  for (double& number : numbers) number = least + static_cast<int>(random() % (greatest - least + 1));
  Data data = of(std::move(numbers));
  data.any_zero = true;
  return data;
}

Data Data::of(std::vector<double> numbers) {
  Data data(0);
  data.numbers = std::move(numbers);
  return data;
}

Data Data::of_bits(std::vector<Bits> bits) {
  Data data = of({});
  data.bits = std::move(bits);
  return data;
}

cpu::Compiled OnEachIsa::check(const ir::Function& kernel, const GridSize& grid, const std::vector<Data>& arguments) {
  const ir::Function reference = passes::finish(kernel);
  Launch got(kernel, arguments);
  std::vector<FactSet> known;
  for (const Bits value : got.values) known.push_back(facts_of(value));
  Facts facts(known, [](int, int) { return true; });
  cpu::Compiled compiled = cpu::compile(passes::optimize(reference), facts, {}, GetParam());
  const std::string binary = runtime::compile_c(compiled.source, cpu::compiler_flags({}, GetParam()));
  std::optional<AmxEmulator> emulator;
  if (GetParam().has(cpu::Feature::Amx) && !cpu::can_run(GetParam())) emulator.emplace();
  if (!cpu::can_run(GetParam().without(cpu::Feature::Amx))) return compiled;

  const TemporaryFolder folder;
  write_file(folder / "kernel.so", binary);
  void* const library = dlopen((folder / "kernel.so").c_str(), RTLD_NOW);
  if (library == nullptr) throw BackendError(dlerror());
  const Fenced scratch(compiled.plan.scratch_bytes);
  got.values.insert(got.values.end(), grid.begin(), grid.end());
  const auto entry = reinterpret_cast<cpu::Entry>(dlsym(library, cpu::kEntryName));
  const int programs = grid[0] * grid[1] * grid[2];
  entry(got.values.data(), 0, programs / 2, scratch.data());
  entry(got.values.data(), programs / 2, programs, scratch.data());
  dlclose(library);

  const Launch expected(kernel, arguments);
  interp::run(reference, grid, expected.values);
  compare(kernel, arguments, got, expected);
  return compiled;
}

cpu::Compiled OnEachIsa::check(const std::string& source, const GridSize& grid, const std::vector<Data>& arguments) {
  SCOPED_TRACE(source);
  const std::string macros = "#define AT(m, n, stride) ((0 ... m)[:, newaxis] * (stride) + (0 ... n)[newaxis, :])\n";
  const tilec::Unit unit({"kernel.tc", macros + source}, {});
  const ir::Function kernel = unit.lower(unit.entry_names().front());
  return check(kernel, grid, arguments);
}

std::vector<cpu::Isa> native(const std::vector<cpu::Isa>& sets) {
  std::vector<cpu::Isa> kept = sets;
  std::erase_if(kept, [](cpu::Isa isa) { return !isa.includes(cpu::native_features().front()); });
  return kept;
}

std::string remarks_of(const cpu::Compiled& compiled) {
  std::string text;
  for (const Remark& remark : compiled.remarks) text += remark.text + '\n';
  return text;
}

ir::Function batched_product(DType left, DType right) {
  ir::Function kernel;
  ir::Builder b(kernel);
  const auto pointers = [&](DType type, const ir::Shape& shape) {
    ir::Value* base = b.broadcast(kernel.add_param({"buffer"}, {type, {}, 1}), shape);
    return b.apply(ir::Fn::AddPtr, {base, b.reshape(b.iota(ir::element_count(shape)), shape)});
  };
  ir::Value* rows = b.load(pointers(left, {3, 7, 18}));
  ir::Value* columns = b.permute(b.load(pointers(right, {3, 20, 18})), {0, 2, 1});
  b.store(pointers(ir::dot_result(left), {3, 7, 20}), b.dot(rows, columns));
  return kernel;
}

}  // namespace tw::test
