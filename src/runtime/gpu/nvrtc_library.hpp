// Finds the NVRTC that suits a GPU and the driver, among all that are installed.
#pragma once

#include <string>
#include <vector>

namespace tw::runtime {

/// The part of nvrtc.h that we use. A program is an opaque pointer, and a result of 0 is success.
struct Nvrtc {
  using GetSize = int(void* program, std::size_t* size);
  using GetBytes = int(void* program, char* bytes);

  const char* (*error_string)(int result);
  int (*create)(void** program, const char* source, const char* name, int header_count, const char* const* headers,
                const char* const* header_names);
  int (*destroy)(void** program);
  int (*compile)(void* program, int option_count, const char* const* options);
  int (*add_name)(void* program, const char* name);
  int (*lowered_name)(void* program, const char* name, const char** lowered);
  GetSize *log_size, *ptx_size, *cubin_size;
  GetBytes *log, *ptx, *cubin;

  int major;
  int minor;
  std::string path;
  std::vector<int> archs;  ///< Those that it compiles for.

  /// mma.sync got fp8 in 12.4.
  bool lacks_fp8_products() const { return major == 12 && minor < 4; }
};

/// How the code for one GPU is made.
struct NvrtcChoice {
  /// The best first.
  enum class Form {
    Cubin,
    EarlierCubin,  ///< For the first GPU of the generation.
    Ptx,           ///< For the latest GPU that this NVRTC knows. The driver compiles it.
  };

  Nvrtc api;
  Form form = Form::Cubin;
  int arch = 0;                  ///< What NVRTC is told.
  bool outdates_driver = false;  ///< The driver here cannot load its code, though another machine's may.
};

/// Throws a BackendError that says how to get one if there is none.
const NvrtcChoice& nvrtc_for(int arch);

/// The folders of CUDA toolkits, which need not exist.
std::vector<std::string> toolkit_folders();

}  // namespace tw::runtime
