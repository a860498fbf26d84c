// NVRTC, loaded when it is first needed. These throw a BackendError that says how to get it if it is missing.
#pragma once

#include <string>
#include <vector>

namespace tw::runtime {

/// "13.0". Of those that are installed, each GPU gets the NVRTC that suits it and the driver best.
std::string nvrtc_version(int arch = 80);

/// Throws a BackendError unless this machine's driver can load what is compiled for such a GPU.
void require_nvrtc_for_driver(int arch);

/// NVRTC is looked for there first, unless it has been chosen already.
void add_nvrtc_folder(const std::string& folder);

/// The version, with what tells its patch releases apart.
std::string nvrtc_identity(int arch);

/// Where CUDA's headers are, by preference those that came with NVRTC, or "".
std::string cuda_include_folder(int arch);

struct NvrtcRequest {
  std::string source;
  std::string path = "kernel.cu";
  int arch = 0;
  std::vector<std::string> options;
  std::vector<std::string> names;  ///< Of kernels, as C++ spells them.
};

struct NvrtcResult {
  bool succeeded = false;
  bool has_bad_option = false;
  std::string log;
  std::string cubin;  ///< What the driver loads. That is PTX if no NVRTC knows the GPU's generation.
  std::string ptx;
  std::vector<std::string> lowered_names;
};

/// A mistake in the source or in an option is a result, and throws nothing.
NvrtcResult run_nvrtc(const NvrtcRequest& request);

struct NvrtcOutput {
  std::string cubin;
  std::string ptx;
  std::string log;  ///< With the report of ptxas.
};

/// `arch` 90 means sm_90a.
NvrtcOutput compile_cuda(const std::string& source, int arch, bool fuse_multiply_add);

/// What ptxas reports of a kernel.
struct Resources {
  int registers = 0;
  int stack_bytes = 0;
  int spill_store_bytes = 0;
  int spill_load_bytes = 0;
  std::string notes;  ///< Its lines with a C75xx code, which tell of lost performance.
};

Resources parse_resources(const std::string& log);

}  // namespace tw::runtime
