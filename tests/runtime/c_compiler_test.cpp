#include "runtime/host/c_compiler.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"
#include "runtime/compile/program.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "tilewright/kernel.hpp"

namespace tw::runtime {
namespace {

using testing::HasSubstr;

class CCompiler : public testing::Test {
 protected:
  /// A script that does `first`, and then runs the real compiler with `more`.
  std::string wrapper(const std::string& name, const std::string& more, const std::string& first = "") const {
    const std::string path = sandbox_.folder / name;
    replace_file(path, "#!/bin/sh\n" + first + "\nPATH='" + path_ + "' exec '" + real_ + "' \"$@\" " + more + '\n',
                 0700);
    return path;
  }

  static float expm1_of_one() {
    const Tensor x = Tensor::from(Device::cpu(), std::vector<float>(64, 1));
    Module::parse("__global__ void k(float* x) { *(x + 0 ... 64) = expm1(*(x + 0 ... 64)); }")
        .kernel()
        .launch(Device::cpu(), 1, x);
    return x.to_vector<float>().back();
  }

  test::Sandbox sandbox_;
  const std::string path_ = environment("PATH");
  const std::string real_ = find_c_compiler();
};

TEST_F(CCompiler, OneThatIsTooOldIsPassedOver) {
  const std::string old = wrapper("cc", "-w -U__GNUC__ -D__GNUC__=11 -U__clang__ -D__builtin_shufflevector=lacking");
  const test::ScopedVariable path("PATH", sandbox_.folder.path()), unnamed("TILEWRIGHT_CC", "");
  EXPECT_EQ(find_c_compiler(), "");
  EXPECT_THAT(c_compiler_advice(), HasSubstr("GCC 12"));
  const std::string newer = wrapper("clang-17", "");
  EXPECT_EQ(find_c_compiler(), newer);
  const test::ScopedVariable named("TILEWRIGHT_CC", old);
  EXPECT_THAT(test::error_of([] { compile_c("no C", {}); }), HasSubstr("it must be GCC 12"));
}

TEST_F(CCompiler, OneWithoutLibmvecStillComputes) {
  const test::ScopedVariable named("TILEWRIGHT_CC", wrapper("cc", "", "case \"$*\" in *-lmvec*) exit 1;; esac"));
  EXPECT_FLOAT_EQ(expm1_of_one(), std::expm1(1.0F));
}

TEST_F(CCompiler, OneWhoseLibmvecLacksAFunctionStillComputes) {
  std::string renamed;
  for (const char* form : {"bN4", "dN8", "eN16"}) renamed += std::string(" -D_ZGV") + form + "v_expm1f=lacking" + form;
  const test::ScopedVariable named("TILEWRIGHT_CC", wrapper("cc", renamed));
  EXPECT_FLOAT_EQ(expm1_of_one(), std::expm1(1.0F));
}

}  // namespace
}  // namespace tw::runtime
