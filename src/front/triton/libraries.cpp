// Stand-ins for the libraries that modules consult before they define their kernels: Triton 3.9, PyTorch 2.11 and a
// little of Python's own. What they say of the device is true of the one that is compiled for.
#include <sys/utsname.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "front/triton/natives.hpp"
#include "support/spelling.hpp"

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
    {"reversed", "lambda items: __iterator__(list(items)[::-1])"},
    {"map", "lambda function, *columns: (function(*row) for row in zip(*columns))"},
    {"filter", "lambda keep, items: (item for item in items if (keep or bool)(item))"},
    {"divmod", "lambda a, b: (a // b, a % b)"},
    {"pow", "lambda a, b: a ** b"},
    {"round", "lambda x: int(math.rint(x))"},
    {"staticmethod", "lambda function: function"},
    {"dataclasses.dataclass", "lambda cls=None, **options: cls or (lambda cls: cls)"},
    {"enum.unique", "lambda cls: cls"},
    {"enum.Enum", ""},
    {"enum.IntEnum", ""},
    {"typing.NamedTuple", ""},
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
    {"functools.lru_cache", "lambda maxsize=128, typed=False: functools.cache(maxsize) if callable(maxsize) else functools.cache"},
    {"functools.wraps", "lambda wrapped: lambda wrapper: wrapper"},
    {"itertools.product", "lambda *pools: __iterator__(functools.reduce(lambda rows, pool: [row + (x,) for row in rows for x in pool], pools, [()]))"},
    {"itertools.chain", "lambda *pools: (item for pool in pools for item in pool)"},
    {"importlib.metadata.version", "lambda name: importlib.import_module(name).__version__"},
    {"packaging.version.parse", "packaging.version.Version"},
    {"os.environ", "__environ__()"},
    {"os.getenv", "lambda key, default=None: os.environ.get(key, default)"},
    {"sys.platform", "'linux'"},
    {"platform.system", "lambda: 'Linux'"},
    {"typing.TYPE_CHECKING", "False"},
    {"warnings.warn", "lambda *args, **named: None"},
    {"logging.getLogger", "lambda name=None: types.SimpleNamespace(**{level: warnings.warn for level in ('debug', 'info', 'warning', 'error')})"},
    {"numpy", ""},
    {"torch.__version__", "'2.11.0'"},
    {"torch.Tensor", ""},
    {"torch.version.hip", "None"},
    {"torch.version.cuda", "'13.0'"},
    {"torch.xpu.is_available", "lambda: False"},
    {"torch.cuda.is_available", "lambda: __device__().arch > 0"},
    {"torch.cuda.device_count", "lambda: int(__device__().arch > 0)"},
    {"torch.cuda.current_device", "lambda: __gpu__() and 0"},
    {"torch.cuda.get_device_name", "lambda device=0: __gpu__().name"},
    {"torch.cuda.get_device_capability", "lambda device=0: divmod(__gpu__().arch, 10)"},
    {"torch.cuda.get_device_properties", "lambda device=0: __gpu__()"},
    {"transformers.utils.is_torch_npu_available", "lambda: False"},
    {"vllm.platforms.current_platform.is_cuda", "torch.cuda.is_available"},
    {"vllm.platforms.current_platform.is_cuda_alike", "torch.cuda.is_available"},
    {"vllm.platforms.current_platform.is_rocm", "lambda: False"},
    {"vllm.platforms.current_platform.is_xpu", "lambda: False"},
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
    {"triton.__version__", "__triton_version__()"},
    {"triton.backends.backends", "{'nvidia': types.SimpleNamespace(driver=types.SimpleNamespace(is_active=lambda: True))}"},
    {"triton.constexpr_function", "lambda function: function"},
    {"triton.cdiv", "tl.cdiv"},
    {"triton.next_power_of_2", "lambda n: 1 << (n - 1).bit_length() if n > 0 else 0"},
    {"triton.tools.tensor_descriptor.TensorDescriptor", "tl.tensor_descriptor"},
    {"triton.runtime.driver.active.get_current_target", "lambda: types.SimpleNamespace(backend='cuda' if __device__().arch else 'cpu', arch=__device__().arch, warp_size=32)"},
    {"triton.runtime.driver.active.get_current_device", "lambda: 0"},
    {"triton.runtime.driver.active.utils.get_device_properties", "lambda device=0: __device_properties__()"},
    {"tl.PropagateNan", "types.SimpleNamespace(NONE=False, ALL=True)"},
    {"tl.TRITON_MAX_TENSOR_NUMEL", "1 << 20"},
    {"tl.pi32_t", "tl.pointer_type(tl.int32)"},
    {"tl.constexpr_type", "lambda value: __named_tuple__(value=value)"},
    {"tl.tuple_type", "lambda types, fields=None: __named_tuple__(types=tuple(types))"},
    {"tl.str_to_ty", "lambda name, c=None: tl.pointer_type(tl.str_to_ty(name[2 if name[1] == 'k' else 1:])) if name[0] == '*' else "
                     "tl.int1 if name == 'u1' else tl.dtype({'i': 'int', 'u': 'uint'}.get(name[0], name[0]) + name[1:])"},
    {"tl.extra.cuda.num_threads", "lambda **internal: 32 * tl.extra.cuda.num_warps()"},
    {"tl.target_info.is_hip_cdna3", "tl.target_info.is_hip"},
    {"tl.target_info.is_hip_cdna4", "tl.target_info.is_hip"},
    {"tl.target_info.is_hip_gfx1250", "tl.target_info.is_hip"},
    {"tl.target_info.current_target", "triton.runtime.driver.active.get_current_target"},
    // A ragged descriptor has two more axes in front, whose steps cancel, and an axis of 2^30 that ends with the slice.
    {"triton.tools.ragged_tma.to_ragged_indices", "lambda slice_off, slice_size, row: (1 << 30, slice_off + slice_size, (1 << 30) - slice_size + row)"},
    {"triton.tools.ragged_tma._corner", "lambda off, size, at, axis: (lambda *own: own[:2] + tuple(at[:axis]) + own[2:] + tuple(at[axis + 1:]))("
                                        "*triton.tools.ragged_tma.to_ragged_indices(off, size, at[axis]))"},
    {"triton.tools.ragged_tma.load_ragged", "lambda TMA, slice_off, slice_size, coords, ragged_dim=0: "
        "TMA.load(triton.tools.ragged_tma._corner(slice_off, slice_size, coords, ragged_dim)).reshape(TMA.block_shape[2:])"},
    {"triton.tools.ragged_tma.store_ragged", "lambda TMA, slice_off, slice_size, coords, data, ragged_dim=0: "
        "TMA.store(triton.tools.ragged_tma._corner(slice_off, slice_size, coords, ragged_dim), data)"},
    {"triton.tools.ragged_tma.atomic_add_ragged", "lambda TMA, slice_off, slice_size, coords, data, ragged_dim=0: "
        "TMA.atomic_add(triton.tools.ragged_tma._corner(slice_off, slice_size, coords, ragged_dim), data)"},
    {"tl.const", "'const'"},
    {"tl.float8e4b8", "'fp8e4b8'"},
    {"tl.float8e4b15", "'fp8e4b15'"},
    {"tl.float8e5b16", "'fp8e5b16'"},
    {"tl.math", ""},
    {"tl._log2", "lambda n: n.bit_length() - 1"},
    {"tl._unwrap_if_constexpr", "tl.constexpr"},
    {"tl._is_power_of_two", "lambda n: n > 0 and n & (n - 1) == 0"},
    {"tl.target_info.is_cuda", "lambda: __device__().arch > 0"},
    {"tl.target_info.is_hip", "lambda: False"},
    {"tl.target_info.cuda_capability_geq", "lambda major, minor=0: __device__().arch >= max(10 * major + minor, 1)"},
    {"tl.extra.cuda.globaltimer", "lambda: tl.inline_asm_elementwise('mov.u64 $0, %globaltimer;', '=l', [], tl.int64, False, 1)"},
    {"tl.extra.cuda.smid", "lambda: tl.inline_asm_elementwise('mov.u32 $0, %smid;', '=r', [], tl.int32, True, 1)"},
    // Launches never overlap, so there is nothing to wait for or to announce.
    {"tl.extra.cuda.gdc_wait", "lambda: None"},
    {"tl.extra.cuda.gdc_launch_dependents", "lambda: None"},
};

constexpr Definition kAliases[] = {
    {"triton.language", "tl"},
    {"tl.core", "tl"},
    {"tl._aggregate", "triton.aggregate"},
    {"tl.standard", "tl"},
    {"tl.random", "tl"},
    {"tl.libdevice", "libdevice"},
    {"tl.extra.libdevice", "libdevice"},
    {"tl.extra.cuda.libdevice", "libdevice"},
    {"tl._experimental_make_tensor_descriptor", "tl.make_tensor_descriptor"},
    {"torch._inductor.runtime.triton_helpers.libdevice", "libdevice"},
    {"triton.runtime.jit", "triton.jit"},
    {"triton.runtime.autotuner", "triton"},
    {"triton.runtime.Autotuner", "triton.Autotuner"},
    {"triton.runtime.autotune", "triton.autotune"},
    {"triton.runtime.heuristics", "triton.heuristics"},
    {"triton.runtime.Config", "triton.Config"},
};

/// Parts of Python itself that files import under a `try`.
constexpr std::string_view kStandardModules[] = {
    "abc", "argparse", "ast", "bisect", "builtins", "collections", "collections.abc", "contextlib", "copy", "ctypes", "dataclasses",
    "datetime", "decimal", "fractions", "gc", "glob", "hashlib", "heapq", "io", "json", "os.path", "pathlib", "pickle", "random", "re",
    "shutil", "statistics", "string", "struct", "subprocess", "tempfile", "textwrap", "threading", "time", "traceback", "weakref",
};
// clang-format on

bool is_within(std::string_view path, std::string_view outer) {
  return path.starts_with(outer) && (path.size() == outer.size() || path[outer.size()] == '.');
}

/// Only the answers of these packages about the hardware are known, which are the same without them.
bool is_partly_modelled(std::string_view path) { return is_within(path, "transformers") || is_within(path, "vllm"); }

Object finite_result(Call& call, double result) {
  if (!std::isfinite(result) && std::isfinite(call.real(0))) call.refuse(0, "in its domain");
  return Object::of_real(result);
}

template <double (*kFunction)(double)>
Object real_function(Call& call) {
  return finite_result(call, kFunction(call.real(0)));
}

Object logarithm(Call& call) {
  return finite_result(call, std::log(call.real(0)) / (call.has(1) ? std::log(call.real(1)) : 1));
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
  if (call.detail == 0 && !call.evaluator.is_in_try() && !call.evaluator.is_missing(module)) return module;
  if (call.detail == 0 || !module.is(Kind::Scope)) call.evaluator.require_installed(module);
  return call.detail != 0 ? call.evaluator.record("ModuleSpec", {}) : module;
}

const DeviceFacts& device_of(Call& call) {
  call.evaluator.has_asked_device = true;
  if (call.evaluator.device() == nullptr) call.evaluator.fail("this depends on the device, which is not known here");
  return *call.evaluator.device();
}

Object multiprocessors(Call& call) {
  if (device_of(call).multiprocessors > 0) return Object::of_int(device_of(call).multiprocessors);
  return call.evaluator.unknown("an architecture does not tell how many multiprocessors there are");
}

/// With PyTorch's names. If `detail` is 1, only a GPU has them.
Object device_record(Call& call) {
  Evaluator& evaluator = call.evaluator;
  const DeviceFacts& device = device_of(call);
  if (call.detail != 0 && device.arch == 0)
    evaluator.raise("", "this asks about a GPU, but the kernel is compiled for a CPU");
  return evaluator.record("device", {{"arch", Object::of_int(device.arch)},
                                     {"name", device.model.empty() ? evaluator.unknown("the GPU's model is not known")
                                                                   : evaluator.string(device.model)},
                                     {"major", Object::of_int(device.arch / 10)},
                                     {"minor", Object::of_int(device.arch % 10)},
                                     {"multi_processor_count", multiprocessors(call)},
                                     {"shared_memory_per_block_optin", Object::of_int(device.shared_bytes)},
                                     {"warp_size", Object::of_int(32)}});
}

/// With Triton's names.
Object device_properties(Call& call) {
  const Object unknown = call.evaluator.unknown("the clocks and the bus of the device are not known");
  return call.evaluator.dict({{"max_shared_mem", Object::of_int(device_of(call).shared_bytes)},
                              {"max_num_regs", Object::of_int(65536)},
                              {"multiprocessor_count", multiprocessors(call)},
                              {"warpSize", Object::of_int(32)},
                              {"sm_clock_rate", unknown},
                              {"mem_clock_rate", unknown},
                              {"mem_bus_width", unknown}});
}

Object machine(Call& call) {
  utsname system{};
  uname(&system);
  return call.evaluator.string(system.machine);
}

/// A named tuple that compares as a version does: three numbers, and whether it comes before or after their release.
Object version(Call& call) {
  std::array<int, 3> numbers{};
  std::string_view rest = call.word(0);
  for (int& number : numbers) {
    const char* end = std::from_chars(rest.data(), rest.data() + rest.size(), number).ptr;
    rest.remove_prefix(end - rest.data());
    if (rest.starts_with('.')) rest.remove_prefix(1);
  }
  const bool is_early =
      std::ranges::any_of(std::array{"a", "b", "rc", "dev"}, [&](const char* mark) { return rest.starts_with(mark); });
  const bool is_release = rest.find_first_not_of(".0") == std::string_view::npos;
  Object named = call.evaluator.dict({{"major", Object::of_int(numbers[0])},
                                      {"minor", Object::of_int(numbers[1])},
                                      {"micro", Object::of_int(numbers[2])},
                                      {"its stage", Object::of_int(is_early ? -1 : (is_release ? 0 : 1))}});
  named.kind = Kind::Tuple;
  return named;
}

/// A Record of the call's arguments, named as the function is.
Object record_of_call(Call& call) {
  Keywords fields = call.keywords;
  for (int i = 0; i < count(call.names); ++i) fields.emplace_back(call.names[i], call[i]);
  return call.evaluator.record(std::string(call.name.substr(call.name.rfind('.') + 1)), fields);
}

/// Host code reads Triton's defaults, while the compiler makes its own choice for a hint that is not stated.
constexpr std::pair<std::string_view, int> kHintDefaults[] = {{"num_warps", 4}, {"num_stages", 3}, {"num_ctas", 1}};

Object config(Call& call) {
  Evaluator& evaluator = call.evaluator;
  if (!call[0].is(Kind::Dict)) call.refuse(0, "a dict");
  if (call.has(6)) call.refuse(6, "None, as no file of IR can replace a kernel");
  const Object made = record_of_call(call);
  for (const auto& [hint, usual] : kHintDefaults) {
    const bool is_given = !made.find(hint)->is_none();
    evaluator.put(made, evaluator.string(fmt::format("states {}", hint)), Object::of_bool(is_given));
    if (!is_given) *made.find(hint) = Object::of_int(usual);
  }
  return made;
}

Object all_kwargs(Call& call) {
  Keywords hints;
  for (const std::string_view hint : {"num_warps", "num_ctas", "num_stages", "maxnreg"}) {
    if (!call[0].find(hint)->is_none()) hints.emplace_back(hint, *call[0].find(hint));
  }
  return fold(call.evaluator, Operator::Or, *call[0].find("kwargs"), call.evaluator.dict(hints));
}

/// The classes take the function and its parameters' names first, which the decorators get later.
Object decorator(Call& call) {
  Evaluator& evaluator = call.evaluator;
  const bool is_class = call.names[0] == "fn";
  Keywords fields;
  for (int i = is_class ? 2 : 0; i < count(call.names); ++i) {
    const bool is_list = call[i].is(Kind::List) && call.names[i] != "key";
    fields.emplace_back(call.names[i], is_list ? evaluator.make(Kind::List, *call[i].cell) : call[i]);
  }
  const Object made = evaluator.record(fields[0].first == "configs" ? "autotune" : "heuristics", fields);
  return is_class ? evaluator.call(made, {{call[0]}}) : made;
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
  if (constexpr std::string_view kBuiltins = "builtins."; path.starts_with(kBuiltins))
    return path.substr(kBuiltins.size());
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

bool is_modelled(std::string_view module) { return !is_partly_modelled(module) && is_library_path(module); }

bool is_installed(std::string_view path) {
  if (is_partly_modelled(path)) return false;
  return is_library_path(path) || std::ranges::count(kStandardModules, path) > 0;
}

bool is_absent(const Object& object) {
  return object.is(Kind::Path) && !is_library_path(object.text()) &&
         (object.text().starts_with("tl.") || object.text().starts_with("libdevice."));
}

bool is_stated(const Object& config, std::string_view hint) {
  const Object& value = *config.find(hint);
  const auto* usual = std::ranges::find(kHintDefaults, hint, &std::pair<std::string_view, int>::first);
  return !value.is_none() &&
         (config.find(fmt::format("states {}", hint))->integer != 0 || value.integer != usual->second);
}

std::string suggestion_for(std::string_view path) {
  const std::size_t start = path.rfind('.') + 1;
  std::vector<std::string> names;
  const auto offer = [&](std::string_view known) {
    if (known.rfind('.') + 1 == start && known.starts_with(path.substr(0, start)))
      names.emplace_back(known.substr(start));
  };
  for (const auto& [known, native] : natives()) offer(known);
  for (const Definition& definition : kDefinitions) offer(definition.path);
  for (const std::string_view type : kDTypeNames) offer(fmt::format("tl.{}", type));
  const std::string_view nearest = nearest_spelling(path.substr(start), names);
  return nearest.empty() ? "" : fmt::format("; did you mean '{}{}'?", path.substr(0, start), nearest);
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
      {"types.SimpleNamespace", {"**", record_of_call, 0, true}},
      {"platform.machine", {"", machine}},
      {"__triton_version__", {"", [](Call& call) { return call.evaluator.string(reported_version()); }}},
      {"__device__", {"", device_record, 0}},
      {"__gpu__", {"", device_record, 1}},
      {"__device_properties__", {"", device_properties}},
      {"tensor:element_size", {"self", element_size}},
      {"triton.Config", {"kwargs, num_warps=, num_stages=, num_ctas=, maxnreg=, pre_hook=, ir_override=", config}},
      {"Config:all_kwargs", {"self", all_kwargs}},
      {"triton.autotune",
       {"configs, key=, prune_configs_by=, reset_to_zero=, restore_value=, pre_hook=, post_hook=, warmup=, rep=, "
        "use_cuda_graph=, do_bench=, cache_results=",
        decorator, 0, true}},
      {"triton.Autotuner",
       {"fn, arg_names, configs, key, reset_to_zero, restore_value, pre_hook=, post_hook=, prune_configs_by=, warmup=, "
        "rep=, use_cuda_graph=, do_bench=, cache_results=",
        decorator, 0, true}},
      {"triton.heuristics", {"values", decorator, 0, true}},
      {"triton.Heuristics", {"fn, arg_names, values", decorator, 0, true}},
      {"triton.jit",
       {"fn=, version=, repr=, launch_metadata=, do_not_specialize=, do_not_specialize_on_alignment=, debug=, "
        "noinline=",
        jit, 0, true}},
  });
}

}  // namespace tw::triton
