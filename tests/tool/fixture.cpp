#include "tool/fixture.hpp"

#include "support/process.hpp"

#include <fmt/core.h>

namespace tw::tool {

Tool::Tool() {
  const char* script = R"(mkdir "$1/build" && ln -s "$2" "$1/build/tilewright" && ln -s "$PWD/examples" "$1/examples")";
  run_program({"/bin/sh", "-c", script, "sh", sandbox_.folder.path(), TOOL_PATH}, "/dev/null", "/dev/null");
  write("idle.tc", "__global__ void idle(TYPE* x) {}");
}

Tool::Outcome Tool::shell(const std::string& command) const {
  const int status = run_program({"/bin/sh", "-c", "cd \"$1\" && " + command, "sh", sandbox_.folder.path()},
                                 sandbox_.folder / "out", sandbox_.folder / "err");
  return {status, read("out"), read("err")};
}

void Tool::expect_failure(const std::string& words, int status, const std::string& message) const {
  const Outcome outcome = tool(words);
  EXPECT_EQ(outcome.status, status) << words;
  EXPECT_THAT(outcome.err, testing::HasSubstr(message)) << words;
}

std::string Tool::shown(const std::string& type, const std::string& value, const std::string& more) const {
  const Outcome outcome =
      tool(fmt::format("run idle.tc TYPE={} 'x={}' --grid 1 --device interp --print x {}", type, value, more));
  EXPECT_EQ(outcome.status, outcome.err.empty() ? 0 : 1);
  return outcome.out + outcome.err;
}

void Tool::write(const std::string& name, const std::string& bytes) const { write_file(sandbox_.folder / name, bytes); }

std::string Tool::read(const std::string& name) const { return read_file(sandbox_.folder / name).value_or("no file"); }

}  // namespace tw::tool
