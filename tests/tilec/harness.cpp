#include "tilec/harness.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "cuda/compile.hpp"
#include "cuda/thread/printer.hpp"
#include "helpers/errors.hpp"
#include "passes/pipeline.hpp"
#include "runtime/gpu/nvrtc.hpp"

namespace tw::test {

ir::Function lower(const std::string& source, const tilec::SourceOptions& options) {
  const tilec::Unit unit({"k.tc", source}, options);
  const std::vector<std::string> names = unit.entry_names();
  return unit.lower(names.empty() ? "k" : names.front());
}

std::string mistake_in(const std::string& source, const tilec::SourceOptions& options) {
  return error_of([&] { lower(source, options); });
}

void compile_for_gpus(const std::string& source) {
  const ir::Function function = passes::optimize(passes::finish(lower(source)));
  for (const int arch : {80, 90}) {
    Facts facts;
    const std::string text = cuda::thread::print(cuda::compile(function, facts, {}, arch).kernel);
    EXPECT_FALSE(runtime::compile_cuda(text, arch, true).cubin.empty());
  }
}

Folder::Folder() : path_(testing::TempDir() + "tile c XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

Folder::~Folder() { std::filesystem::remove_all(path_); }

std::string Folder::write(const std::string& name, const std::string& text) const {
  const std::filesystem::path file = path_ + "/" + name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << text;
  return file;
}

}  // namespace tw::test
