// Stand-ins for the libraries that modules consult before they define their kernels. The answers are fixed, so a file
// means the same on every machine: Triton 3.6, an empty environment, and one NVIDIA GPU of compute capability 9.0.
#include <algorithm>
#include <cmath>

#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

struct Definition {
  std::string_view path;
  std::string_view text;  ///< Empty for what exists but has no value here.
};

// clang-format off
constexpr Definition kDefinitions[] = {
    {"enumerate", "lambda items, start=0: zip(range(start, start + len(items)), items)"},
    {"reversed", "lambda items: list(items)[::-1]"},
    {"map", "lambda function, *columns: [function(*row) for row in zip(*columns)]"},
    {"filter", "lambda keep, items: [item for item in items if (keep or bool)(item)]"},
    {"divmod", "lambda a, b: (a // b, a % b)"},
    {"pow", "lambda a, b: a ** b"},
    {"round", "lambda x: int(math.rint(x))"},
    {"math.pi", "3.141592653589793"},
    {"math.tau", "2 * math.pi"},
    {"math.e", "2.718281828459045"},
    {"math.inf", "float('inf')"},
    {"math.nan", "float('nan')"},
    {"math.pow", "lambda a, b: float(a) ** b"},
    {"math.fabs", "lambda x: abs(float(x))"},
    {"math.isnan", "lambda x: x != x"},
    {"math.isinf", "lambda x: abs(x) == math.inf"},
    {"math.floor", "lambda x: int(x // 1)"},
    {"math.ceil", "lambda x: -int(-x // 1)"},
    {"math.gcd", "lambda a, b: math.gcd(b, a % b) if b else abs(a)"},
    {"math.prod", "lambda items: functools.reduce(operator.mul, items, 1)"},
    {"operator.add", "lambda a, b: a + b"},
    {"operator.mul", "lambda a, b: a * b"},
    {"operator.eq", "lambda a, b: a == b"},
    {"operator.ne", "lambda a, b: a != b"},
    {"operator.lt", "lambda a, b: a < b"},
    {"operator.le", "lambda a, b: a <= b"},
    {"operator.gt", "lambda a, b: a > b"},
    {"operator.ge", "lambda a, b: a >= b"},
    {"functools.partial", "lambda f, *first, **named: lambda *rest, **more: f(*first, *rest, **(named | more))"},
    {"functools.lru_cache", ""},
    {"functools.cache", ""},
    {"itertools.product", "lambda *pools: functools.reduce(lambda rows, pool: [row + (x,) for row in rows for x in pool], pools, [()])"},
    {"itertools.chain", "lambda *pools: [item for pool in pools for item in pool]"},
    {"importlib.metadata.version", "lambda name: importlib.import_module(name).__version__"},
    {"packaging.version.parse", "packaging.version.Version"},
    {"os.environ", "{}"},
    {"os.getenv", "lambda key, default=None: default"},
    {"sys.version_info", "(3, 12, 0)"},
    {"sys.platform", "'linux'"},
    {"platform.machine", "lambda: 'x86_64'"},
    {"platform.system", "lambda: 'Linux'"},
    {"typing.TYPE_CHECKING", "False"},
    {"warnings.warn", "lambda *args, **named: None"},
    {"logging.getLogger", "lambda name=None: types.SimpleNamespace(**{level: warnings.warn for level in ('debug', 'info', 'warning', 'error')})"},
    {"__name__", "''"},
    {"numpy", ""},
    {"torch.__version__", "'2.11.0'"},
    {"torch.version.hip", "None"},
    {"torch.version.cuda", "'13.0'"},
    {"torch.xpu.is_available", "lambda: False"},
    {"torch.cuda.is_available", "lambda: True"},
    {"torch.cuda.device_count", "lambda: 1"},
    {"torch.cuda.current_device", "lambda: 0"},
    {"torch.cuda.get_device_name", "lambda device=0: 'NVIDIA H100'"},
    {"torch.cuda.get_device_capability", "lambda device=0: (9, 0)"},
    {"torch.cuda.get_device_properties", "lambda device=0: types.SimpleNamespace(name='NVIDIA H100', major=9, minor=0, multi_processor_count=132, warp_size=32)"},
    {"torch.float16", "tl.float16"},
    {"torch.bfloat16", "tl.bfloat16"},
    {"torch.float32", "tl.float32"},
    {"torch.float64", "tl.float64"},
    {"torch.float8_e4m3fn", "tl.float8e4nv"},
    {"torch.float8_e5m2", "tl.float8e5"},
    {"torch.bool", "tl.int1"},
    {"torch.uint8", "tl.uint8"},
    {"torch.int8", "tl.int8"},
    {"torch.int16", "tl.int16"},
    {"torch.int32", "tl.int32"},
    {"torch.int64", "tl.int64"},
    {"torch.iinfo", "lambda t: types.SimpleNamespace(min=t.get_int_min_value(), max=t.get_int_max_value())"},
    {"torch.finfo", "lambda t: (lambda top, eps, tiny: types.SimpleNamespace(min=-top, max=top, eps=eps, tiny=tiny, smallest_normal=tiny, bits=t.primitive_bitwidth))("
                    "448.0 if t == tl.float8e4nv else (2 - 0.5 ** t.fp_mantissa_width) * 2.0 ** t.exponent_bias, 0.5 ** t.fp_mantissa_width, 0.5 ** (t.exponent_bias - 1))"},
    {"torch.are_deterministic_algorithms_enabled", "lambda: False"},
    {"torch.utils._triton.has_triton", "lambda: True"},
    {"triton.__version__", "'3.6.0'"},
    {"triton.constexpr_function", "lambda function: function"},
    {"triton.cdiv", "tl.cdiv"},
    {"triton.next_power_of_2", "lambda n: 1 << (n - 1).bit_length() if n > 0 else 0"},
    {"triton.tools.tensor_descriptor.TensorDescriptor", "tl.tensor_descriptor"},
    {"triton.runtime.driver.active.get_current_target", "lambda: types.SimpleNamespace(backend='cuda', arch=90, warp_size=32)"},
    {"triton.runtime.driver.active.utils.get_device_properties", "lambda device: {'max_shared_mem': 232448, 'warpSize': 32}"},
    {"tl.PropagateNan", "types.SimpleNamespace(NONE=False, ALL=True)"},
    {"tl.TRITON_MAX_TENSOR_NUMEL", "1 << 20"},
    {"tl.pi32_t", "tl.pointer_type(tl.int32)"},
    {"tl.block_type", "lambda element_ty, shape: tl.zeros(shape, element_ty).type"},
    {"tl.const", "'const'"},
    {"tl.float8e4b8", "'fp8e4b8'"},
    {"tl.float8e4b15", "'fp8e4b15'"},
    {"tl.float8e5b16", "'fp8e5b16'"},
    {"tl.math", ""},
    {"tl._log2", "lambda n: n.bit_length() - 1"},
    {"tl._unwrap_if_constexpr", "tl.constexpr"},
    {"tl._is_power_of_two", "lambda n: n > 0 and n & (n - 1) == 0"},
    {"tl.target_info.is_cuda", "lambda: True"},
    {"tl.target_info.is_hip", "lambda: False"},
    {"tl.target_info.cuda_capability_geq", "lambda major, minor=0: (major, minor) <= (9, 0)"},
    {"tl.extra.cuda.globaltimer", "lambda: tl.inline_asm_elementwise('mov.u64 $0, %globaltimer;', '=l', [], tl.int64, False, 1)"},
    {"tl.extra.cuda.smid", "lambda: tl.inline_asm_elementwise('mov.u32 $0, %smid;', '=r', [], tl.int32, True, 1)"},
    // Launches never overlap, so there is nothing to wait for or to announce.
    {"tl.extra.cuda.gdc_wait", "lambda: None"},
    {"tl.extra.cuda.gdc_launch_dependents", "lambda: None"},
};

constexpr Definition kAliases[] = {
    {"triton.language", "tl"},
    {"tl.core", "tl"},
    {"tl.standard", "tl"},
    {"tl.random", "tl"},
    {"tl.libdevice", "libdevice"},
    {"tl.extra.libdevice", "libdevice"},
    {"tl.extra.cuda.libdevice", "libdevice"},
    {"tl._experimental_make_tensor_descriptor", "tl.make_tensor_descriptor"},
    {"triton.runtime.jit", "triton.jit"},
    {"triton.runtime.autotuner", "triton"},
    {"triton.runtime.autotune", "triton.autotune"},
    {"triton.runtime.heuristics", "triton.heuristics"},
    {"triton.runtime.Config", "triton.Config"},
};
// clang-format on

bool is_within(std::string_view path, std::string_view outer) {
  return path.starts_with(outer) && (path.size() == outer.size() || path[outer.size()] == '.');
}

template <double (*kFunction)(double)>
Object real_function(Call& call) {
  return Object::of_real(kFunction(call.real(0)));
}

Object logarithm(Call& call) {
  return Object::of_real(std::log(call.real(0)) / (call.has(1) ? std::log(call.real(1)) : 1));
}

Object reduce(Call& call) {
  Objects items = iterate(call.evaluator, call[1]);
  items.insert(items.begin(), call.rest.begin(), call.rest.end());
  if (items.empty()) call.refuse(1, "a sequence that is not empty");
  Object total = items[0];
  for (int i = 1; i < count(items); ++i) total = call.evaluator.call(call[0], {{total, items[i]}});
  return total;
}

Object import_module(Call& call) {
  const Object module = call.evaluator.import_module(call.word(0), call.evaluator.root());
  if (call.detail != 0) return call.evaluator.is_missing(module) ? Object() : call.evaluator.record("ModuleSpec", {});
  if (call.evaluator.is_missing(module)) refuse_unknown(call.evaluator, module);
  return module;
}

/// A named tuple of the first three numbers, which compares as a version does.
Object version(Call& call) {
  std::array<int, 3> numbers{};
  int part = 0;
  for (const char c : call.word(0)) {
    if (c == '.' && part < 2) {
      ++part;
    } else if (c >= '0' && c <= '9' && numbers[part] < 100'000) {
      numbers[part] = 10 * numbers[part] + (c - '0');
    } else {
      break;
    }
  }
  Object named = call.evaluator.dict({{"major", Object::of_int(numbers[0])},
                                      {"minor", Object::of_int(numbers[1])},
                                      {"micro", Object::of_int(numbers[2])}});
  named.kind = Kind::Tuple;
  return named;
}

/// A Record of the call's arguments, named as the function is.
Object record_of_call(Call& call) {
  Keywords fields = call.keywords;
  for (int i = 0; i < count(call.names); ++i) fields.emplace_back(call.names[i], call[i]);
  return call.evaluator.record(std::string(call.name.substr(call.name.rfind('.') + 1)), fields);
}

Object config(Call& call) {
  if (!call[0].is(Kind::Dict)) call.refuse(0, "a dict");
  return record_of_call(call);
}

/// Of a tensor that a heuristic is looking at.
Object element_size(Call& call) { return call.evaluator.attribute(*call[0].find("dtype"), "itemsize"); }

Object jit(Call& call) {
  const Object decorator = record_of_call(call);
  return call.has(0) ? call.evaluator.call(decorator, {{call[0]}}) : decorator;
}

}  // namespace

std::string canonical_path(std::string path) {
  for (const Definition& alias : kAliases) {
    if (alias.path == path) return std::string(alias.text);
  }
  // Older releases kept the functions of libdevice in tl.math.
  constexpr std::string_view kMath = "tl.math.";
  if (!path.starts_with(kMath)) return path;
  const std::string name = path.substr(kMath.size());
  if (name == "max" || name == "min") return fmt::format("tl.{}imum", name);
  return (find_native("tl." + name) != nullptr ? "tl." : "libdevice.") + name;
}

bool is_library_path(std::string_view path) {
  const auto holds = [&](const Definition& definition) {
    const bool is_builtin = definition.path.find('.') == std::string_view::npos && !definition.text.empty();
    return !is_builtin && is_within(definition.path, path);
  };
  if (std::any_of(std::begin(kDefinitions), std::end(kDefinitions), holds)) return true;
  const auto member = natives().lower_bound(fmt::format("{}.", path));
  return member != natives().end() && is_within(member->first, path);
}

std::string_view library_definition(std::string_view path) {
  for (const Definition& definition : kDefinitions) {
    if (definition.path == path) return definition.text;
  }
  return "";
}

void add_libraries(Natives& table) {
  table.insert({
      {"math.sqrt", {"x", real_function<std::sqrt>}},
      {"math.exp", {"x", real_function<std::exp>}},
      {"math.log2", {"x", real_function<std::log2>}},
      {"math.log10", {"x", real_function<std::log10>}},
      {"math.log1p", {"x", real_function<std::log1p>}},
      {"math.sin", {"x", real_function<std::sin>}},
      {"math.cos", {"x", real_function<std::cos>}},
      {"math.tanh", {"x", real_function<std::tanh>}},
      {"math.erf", {"x", real_function<std::erf>}},
      {"math.rint", {"x", real_function<std::rint>}},
      {"math.log", {"x, base=", logarithm}},
      {"functools.reduce", {"function, items, *initial", reduce}},
      {"importlib.import_module", {"name", import_module, 0}},
      {"importlib.util.find_spec", {"name", import_module, 1}},
      {"packaging.version.Version", {"version", version}},
      {"types.SimpleNamespace", {"**", record_of_call}},
      {"tensor:element_size", {"self", element_size}},
      {"triton.Config", {"kwargs, num_warps=, num_stages=, num_ctas=, maxnreg=, pre_hook=, **", config}},
      {"triton.autotune",
       {"configs, key=, prune_configs_by=, reset_to_zero=, restore_value=, *more, **", record_of_call}},
      {"triton.heuristics", {"values", record_of_call}},
      {"triton.jit", {"fn=, do_not_specialize=, debug=, **", jit}},
  });
}

}  // namespace tw::triton
