#include "tool/fixture.hpp"

namespace tw::tool {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string header(const std::string& descr, const std::string& shape, const std::string& fortran_order = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }";
}

const std::string kOneTwo = "\1\0\2\0"s;

TEST_F(Tool, ReadsEachVersionAndByteOrderOfNpy) {
  for (const char version : {1, 2, 3}) {
    write("a b+c.npy", npy(header("'<i2'", "(2,)"), kOneTwo, version));
    EXPECT_EQ(shown("i16", "a b+c.npy"), "x: i16[2]\n1 2\n");
  }
  write("x.npy", npy(R"({"shape":(1L,2L),"descr":">u2","fortran_order":False})", kOneTwo));
  EXPECT_EQ(shown("u16", "x.npy+2"), "x: u16[1, 2]\n256 512\n");
  EXPECT_EQ(shown("bf16", "bf16:x.npy"), "x: bf16[1, 2]\n256 512\n");
}

TEST_F(Tool, SavesWhatNumpyWouldAndKeepsTheAxisOrder) {
  std::string padded = header("'<i2'", "(2, 1)", "True");
  padded.resize(117, ' ');
  const std::string file = npy(padded + '\n', kOneTwo);
  write("x.npy", file);
  shown("i16", "x.npy+1", "--save x=saved.npy");
  EXPECT_EQ(read("saved.npy"), file);
}

TEST_F(Tool, WidensTheTypesThatNumpyLacks) {
  for (const std::string type : {"bf16", "e4m3", "e5m2"}) {
    shown(type, type + "[2]:sequential,start:-1.5,delta:2", "--save x=x.npy");
    EXPECT_EQ(shown("f32", "x.npy"), "x: f32[2]\n-1.5 0.5\n");
  }
}

TEST_F(Tool, NamesTheFileAndTheFaultOfABadNpy) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "ends"},
      {"1, 2, 3, 4\n", "not a .npy file"},
      {npy(header("'<i2'", "(2,)"), kOneTwo, 4), "version 4"},
      {npy(header("'<i2'", "(3,)"), kOneTwo), "ends 2 bytes early"},
      {npy(header("'<i2'", "(1000000000000,)"), kOneTwo), "bytes early"},
      {npy(header("'<i2'", "(-2,)"), kOneTwo), "shape"},
      {npy(header("'<i2'", "2"), kOneTwo), "shape"},
      {npy(header("'<c8'", "()"), kOneTwo), "'<c8'"},
      {npy(header("[('a', '<i2')]", "()"), kOneTwo), "records"},
      {npy("{}", kOneTwo), "has no"},
  };
  for (const auto& [bytes, fault] : cases) {
    write("bad.npy", bytes);
    EXPECT_THAT(shown("i16", "bad.npy"), AllOf(HasSubstr("bad.npy"), HasSubstr(fault)));
  }
}

}  // namespace
}  // namespace tw::tool
