// A user's kernel, with the arguments of `run`, swept.
#include <algorithm>

#include "invocation.hpp"
#include "profile/operations/all.hpp"
#include "profile/operations/kernel_reference.hpp"
#include "profile/sweep.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "runtime/tuning/choose.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

using Kind = Argument::Kind;

/// An offset or a block shape may follow the file's name.
bool names_file(std::string_view text) {
  constexpr std::string_view kExtension = ".npy";
  for (std::size_t dot = text.find('.'); dot != std::string::npos; dot = text.find('.', dot + 1)) {
    if (has_extension(text.substr(dot, kExtension.size()), kExtension)) return true;
  }
  return false;
}

bool is_buffer(std::string_view text) { return text.find('[') != std::string::npos || names_file(text); }

double number_of(std::string_view flag, std::string_view expression, const Problem& problem) {
  const std::optional<Constant> value = evaluate_number(expression, problem.numbers());
  if (!value || !(value->real() >= 0)) {
    throw UsageError(fmt::format("{}: '{}' should be a number, or an expression of the numbers among the arguments",
                                 flag, expression));
  }
  return value->real();
}

/// "T[rows,2*n]:..." becomes "f32[8,64]:...", where T is another argument or a macro.
std::string worked_out(const std::string& name, const std::string& text, const Problem& problem) {
  const std::size_t open = text.find('['), close = text.rfind(']');
  if (close == std::string::npos || open > close || names_file(text)) return text;
  const auto extent = [&](std::string_view item) { return fmt::format("{:.17g}", number_of(name, item, problem)); };
  const std::string type = text.substr(0, open);
  return fmt::format("{}[{}{}", problem.has(type) ? problem.text(type) : type,
                     join(list_items(std::string_view(text).substr(open + 1, close - open - 1)), extent, ","),
                     text.substr(close));
}

tool::KernelRequest request_for(const Problem& problem, const Options& options) {
  const KernelFileOptions& file = options.kernel_file;
  tool::KernelRequest request{options.operation, file.kernel, {}, {}, file.include_dirs, {.configs = file.configs}};
  const auto add = [&](const Assignments& given, Assignments& to) {
    for (const auto& [name, text] : given) {
      if (std::ranges::count(to, name, &Assignments::value_type::first) > 0) continue;
      to.emplace_back(name,
                      &to == &request.arguments ? worked_out(name, problem.text(name), problem) : problem.text(name));
    }
  };
  add(file.arguments, request.arguments);
  add(file.defines, request.defines);
  request.options.num_warps = static_cast<int>(std::min<std::int64_t>(problem.integer("num-warps"), INT32_MAX));
  request.options.num_stages = static_cast<int>(std::min<std::int64_t>(problem.integer("num-stages"), INT32_MAX));
  return request;
}

/// A kernel with the values of one problem.
class Launch {
 public:
  Launch(const Problem& problem, const Setting& setting)
      : options_(setting.options.kernel_file),
        device_(setting.device),
        invocation_(request_for(problem, setting.options)),
        variables_(problem.numbers()) {
    invocation_.bind([&](const std::string& name, const tool::BufferValue& value) {
      buffers_.push_back(buffer_of(name, value, setting));
      return imagined_views(setting.device, buffers_).back();
    });
  }

  const std::vector<Buffer>& buffers() const { return buffers_; }

  Call bind(const Views& views) const {
    return invocation_.bind([&](const std::string& name, const tool::BufferValue&) { return views[index_of(name)]; });
  }

  Job job(const Site& site, const Views& views) {
    const Call call = bind(views);
    const bool is_tuned = call.kernel().configs().size() > 1;
    if (site.is_rehearsal) {
      return {.compile = [call, stream = site.stream] { call.prepare(stream); },
              .name = call.kernel().name(),
              .label = is_tuned ? "the fastest of its configurations" : ""};
    }
    const Config& config = call.prepare(site.stream, [&](const Call&, const Config& one) { return grid_for(one); });
    for (std::size_t index = call.kernel().configs().size(); index-- > 0;) {
      if (is_behind(call.kernel().configs()[index], config)) chosen_ = index;
    }
    grid_ = grid_for(config);
    return {.run = [call, stream = site.stream, grid = grid_] { call.launch(stream, grid); },
            .name = call.kernel().name(),
            .label = is_tuned ? tuning::name_of(call.kernel().configs()[chosen_]) : ""};
  }

  /// In the configuration of the last job, since results may depend on it.
  Reference reference(const HostTensors& tensors) const {
    Reference all;
    for (const auto& [name, path] : options_.expected_files)
      std::ranges::copy(expected_from(path, tensors, index_of(name)), std::back_inserter(all));
    if (!options_.expected_files.empty()) return all;
    Views views;
    for (const HostTensor& tensor : tensors) views.push_back(tensor.view());
    return interpreted(bind(views).pin(chosen_), device_, grid_, tensors);
  }

 private:
  /// Floats that are given no values get random ones, since zeros would hide a mistake. Integers may be indices.
  Buffer buffer_of(const std::string& name, const tool::BufferValue& value, const Setting& setting) const {
    const tool::Array header = tool::array_of(value, true);
    const int number = invocation_.kernel().slot(name).index;
    Buffer buffer =
        setting.input(name, header.dtype, header.column_major ? Dims{header.size()} : Dims(header.shape), number);
    if (!value.path.empty()) {
      buffer.initialize = [value](const Stream& stream, const TensorView& tensor) {
        const std::string bytes = tool::array_of(value, false).bytes;
        tensor.write(stream, bytes.data(), bytes.size());
      };
    } else if (value.distribution || !is_float(header.dtype)) {
      buffer.initialize = [distribution = value.distribution.value_or(Distribution::sequential(0, 0)),
                           seed = setting.options.seed + number](const Stream& stream, const TensorView& tensor) {
        fill(stream, tensor, distribution, seed);
      };
    }
    return buffer;
  }

  std::size_t index_of(const std::string& name) const {
    const auto found = std::ranges::find(buffers_, name, &Buffer::name);
    if (found == buffers_.end()) reject("expect", fmt::format("'{}' is no buffer among the arguments", name));
    return found - buffers_.begin();
  }

  /// Whether `listed` is the configuration that became `chosen`, which may have more constants and hints.
  static bool is_behind(const Config& listed, const Config& chosen) {
    const auto is_kept = [&](const NamedConstant& constant) {
      return std::ranges::count(chosen.constants, constant) > 0;
    };
    return std::ranges::all_of(listed.constants, is_kept) &&
           (listed.num_warps == 0 || listed.num_warps == chosen.num_warps) &&
           (listed.num_stages == 0 || listed.num_stages == chosen.num_stages);
  }

  Grid grid_for(Config config) const {
    config.constants.insert(config.constants.begin(), variables_.begin(), variables_.end());
    return invocation_.grid(options_.grid, config);
  }

  const KernelFileOptions& options_;
  Device device_;
  tool::Invocation invocation_;
  Constants variables_;
  std::vector<Buffer> buffers_;
  std::size_t chosen_ = 0;
  Grid grid_ = 0;
};

std::optional<ElementType> multiplied_type(const Call& call, Device device) {
  std::optional<ElementType> type;
  try {
    ir::walk(runtime::BoundProgram(call, device).program().lowered().body(), [&](const ir::Op& op) {
      if (op.kind != ir::OpKind::Dot || type) return;
      type = ElementType::of(op.operands[0]->type.dtype);
      if (op.attrs.allow_tf32 && type->dtype == f32) type->word = "tf32";
    });
  } catch (const KernelError&) {
    return std::nullopt;  // Tuning may pass over this configuration. If not, the job tells the mistake.
  }
  return type;
}

Workload make_kernel(const Problem& problem, const Setting& setting) {
  const KernelFileOptions& file = setting.options.kernel_file;
  const auto launch = std::make_shared<Launch>(problem, setting);
  Workload workload{launch->buffers()};
  for (const Buffer& buffer : workload.buffers) workload.bytes += buffer.size() * size_of(buffer.dtype);
  if (!file.bytes.empty()) workload.bytes = number_of("--bytes", file.bytes, problem);
  if (!file.flops.empty()) {
    workload.flops = number_of("--flops", file.flops, problem);
    workload.multiplied_as =
        multiplied_type(launch->bind(imagined_views(setting.device, workload.buffers)), setting.device);
  }
  workload.job = std::bind_front(&Launch::job, launch);
  workload.reference = std::bind_front(&Launch::reference, launch);
  return workload;
}

}  // namespace

Operation kernel_file_operation(const Options& options) {
  const KernelFileOptions& file = options.kernel_file;
  if (file.grid.empty() && !options.shows_help) throw UsageError("a kernel's file needs --grid");
  if (!options.shows_help)
    Module::load(options.operation, {}, file.include_dirs);  // So that a wrong path is told once.
  Operation operation{.name = "kernel", .make = make_kernel};
  for (const Assignments* given : {&file.variables, &file.arguments, &file.defines}) {
    for (const auto& [name, text] : *given) {
      const bool is_whole = text.empty() || text.starts_with('"') || text.starts_with('\'') ||
                            (given == &file.arguments && is_buffer(text));
      if (find_argument(operation.arguments, name) == nullptr) {
        // A buffer that is given once says nothing that its sizes do not.
        const bool is_plain = is_whole && std::ranges::count(*given, name, &Assignments::value_type::first) == 1;
        operation.arguments.push_back({name, is_whole ? Kind::Text : Kind::Any, is_plain ? text : ""});
      }
      operation.given.emplace_back(name, text);
    }
  }
  operation.arguments.push_back({"num-warps", Kind::Integer, "", "A hint"});
  operation.arguments.push_back({"num-stages", Kind::Integer, "", "A hint"});
  return operation;
}

}  // namespace tw::profile
