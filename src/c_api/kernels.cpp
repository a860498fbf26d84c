#include "c_api/boundary.hpp"
#include "support/per_thread.hpp"

using namespace tw;
using namespace tw::c_api;

struct tw_kernel {
  Kernel kernel;
};

struct tw_config {
  const Config& config;
};

namespace {

/// `read` makes a Module of the constants and the folders.
template <class Read>
tw_status make_kernel(const tw_kernel_options* given, tw_kernel** kernel, const Read& read) {
  return create(kernel, "kernel", [&] {
    const tw_kernel_options options = read_sized(given, "options");
    std::vector<std::string> folders;
    for (const char* folder : items_of(options.include_dirs, options.include_dir_count, "include_dirs")) {
      folders.emplace_back(non_null(folder, "include_dirs"));
    }
    const Module module = read(constants_of(items_of(options.constants, options.constant_count, "constants")), folders);
    std::vector<Config> configs;
    for (const tw_kernel_config& config : items_of(options.configs, options.config_count, "configs")) {
      configs.push_back({constants_of(items_of(config.constants, config.constant_count, "constants")), config.num_warps,
                         config.num_stages});
    }
    std::vector<std::string> tensors;
    for (const char* tensor : items_of(options.constant_tensors, options.constant_tensor_count, "constant_tensors")) {
      tensors.emplace_back(non_null(tensor, "constant_tensors"));
    }
    return module.kernel(text_or_empty(options.name), {.num_warps = options.num_warps,
                                                       .num_stages = options.num_stages,
                                                       .configs = std::move(configs),
                                                       .max_multiprocessors = options.max_multiprocessors,
                                                       .checked = options.checked != 0,
                                                       .constant_tensors = std::move(tensors)});
  });
}

/// Sets `positional` to the arguments without names, and returns the others.
std::vector<NamedArg> sort_arguments(std::span<const tw_value> values, const Stream& stream,
                                     std::vector<Arg>& positional) {
  std::vector<NamedArg> named;
  positional.clear();
  for (const tw_value& value : values) {
    if (value.name != nullptr) {
      named.push_back({value.name, argument_of(value, stream)});
    } else if (named.empty()) {
      positional.push_back(argument_of(value, stream));
    } else {
      refuse("an argument without a name comes after '{}'", named.back().name);
    }
  }
  return named;
}

}  // namespace

tw_status tw_kernel_load(const char* path, const tw_kernel_options* options, tw_kernel** kernel) {
  return make_kernel(options, kernel, [&](const Constants& constants, const std::vector<std::string>& folders) {
    return Module::load(non_null(path, "path"), constants, folders);
  });
}

tw_status tw_kernel_parse(const char* source, const char* path, const tw_kernel_options* options, tw_kernel** kernel) {
  return make_kernel(options, kernel, [&](const Constants& constants, const std::vector<std::string>& folders) {
    return Module::parse(non_null(source, "source"), constants, non_null(path, "path"), folders);
  });
}

void tw_kernel_destroy(tw_kernel* kernel) { delete kernel; }

tw_status tw_launch(const tw_kernel* kernel, const tw_stream* stream, const int64_t grid[3], const tw_value* arguments,
                    size_t count) {
  return guarded([&] {
    const Kernel& launched = non_null(kernel, "kernel")->kernel;
    const Stream& queue = stream_of(stream);
    non_null(grid, "grid");
    const Spare<std::vector<Arg>> spare;
    std::vector<Arg>& positional = *spare;
    const std::vector<NamedArg> named = sort_arguments(items_of(arguments, count, "arguments"), queue, positional);
    if (named.empty()) {
      launched.launch(queue, {grid[0], grid[1], grid[2]}, std::span<const Arg>(positional));
    } else {
      launched.bind(positional, named).launch(queue, Grid(grid[0], grid[1], grid[2]));
    }
  });
}

tw_status tw_config_integer(const tw_config* config, const char* name, int64_t* value) {
  return guarded(
      [&] { *non_null(value, "value") = non_null(config, "config")->config.at(non_null(name, "name")).integer(); });
}

tw_status tw_launch_tuned(const tw_kernel* kernel, const tw_stream* stream, tw_grid_function grid, void* context,
                          const tw_value* arguments, size_t count) {
  return guarded([&] {
    non_null(grid, "grid");
    const GridFunction grid_of = [&](const Call&, const Config& config) {
      const tw_config handle{config};
      std::array<std::int64_t, 3> sides = {1, 1, 1};
      check_callback(grid(context, &handle, sides.data()));
      return Grid(sides[0], sides[1], sides[2]);
    };
    const Stream& queue = stream_of(stream);
    std::vector<Arg> positional;
    const std::vector<NamedArg> named = sort_arguments(items_of(arguments, count, "arguments"), queue, positional);
    non_null(kernel, "kernel")->kernel.bind(positional, named).launch(queue, grid_of);
  });
}
