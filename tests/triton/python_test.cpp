// Reading whole modules: their syntax, their constants and their imports.
#include <sys/stat.h>

#include "front/triton/limits.hpp"
#include "helpers/limits.hpp"
#include "helpers/sandbox.hpp"
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

constexpr const char* kPrinter = R"(
@triton.jit
def k():
    tl.static_print(X)
)";

/// What the kernel of a module prints, or the error.
std::string printed_by(const std::function<Module()>& load) {
  const test::Sandbox sandbox;
  const std::string error = test::error_of([&] { load().kernel("k").launch(Device::named("interp"), 1); });
  return error != "no error" ? error : sandbox.warnings.back().substr(sandbox.warnings.back().find(": ") + 2);
}

/// The value of X after `source`.
std::string value_after(const std::string& source, const Constants& bindings = {}) {
  return printed_by([&] { return module_of("\n" + source + kPrinter, bindings); });
}

TEST(Python, EvaluatesExpressionsByItsOwnRules) {
  const std::pair<const char*, const char*> cases[] = {
      {"-7 // 2, -7 % 2, 7 % -2, -7.5 // 2, 7 / 2, 2 ** -1, -2 ** 2", "(-4, 1, -1, -4.0, 3.5, 0.5, -4)"},
      {"(1 << 100) >> 98, ~5, 0b11 | 0o10 ^ 0xF_F, 1_0e-1, True + True, True & True", "(4, -6, 247, 1.0, 2, True)"},
      {"0 or 'a', 1 and [], 1 < 2 < 2, not None, 3 in range(5), 'b' not in 'abc'",
       "('a', [], False, True, True, False)"},
      {"[a * b for a in (1, 2) for b in range(3) if b], {k: v for k, v in zip('ab', (1, 2))}",
       "([1, 2, 2, 4], {'a': 1, 'b': 2})"},
      {"(1, 2, 3, 4)[::-2], [*range(3)][-1], (0,) * 2 + (1,), sorted({3, 1, 2}, key=lambda v: -v)",
       "((4, 2), 2, (0, 0, 1), [3, 2, 1])"},
      {R"(f"{1 + 1}{{}}{"a" + 'b'!r}{2.5:.2f}" r'\n' '\x41', "{}-{n}".format(1, n=2).replace("-", "+"))",
       R"(('2{}'ab'2.50\nA', '1+2'))"},
      {"float('-inf'), int('12'), max(3, 9, 4), triton.cdiv(9, 4), triton.next_power_of_2(781)",
       "(-inf, 12, 9, 3, 1024)"},
      {"tl.float16.primitive_bitwidth, tl.int8.is_int_signed(), tl.pointer_type(tl.bfloat16).element_ty",
       "(16, True, bf16)"},
      {"hasattr(tl, 'gather'), hasattr(tl, 'novelty'), isinstance(1.0, (int, float))", "(True, False, True)"},
  };
  for (const auto& [expression, value] : cases) EXPECT_EQ(value_after(std::string("X = ") + expression), value);
}

TEST(Python, SkipsTheStatementsThatNeedPython) {
  EXPECT_EQ(value_after(R"(
import torch, math, os
from enum import Enum
from typing import NamedTuple
device = torch.zeros(1).device
X = 1
X += 1
sizes = []
for n in (1, 2):
    sizes.append(n * X)
class Mode(Enum):
    FAST = 7
class Pair(NamedTuple):
    a: int
    b: int = 5
def scaled(value, *, by=10):
    while value < 50:
        value *= by
    return value
if os.environ.get("SLOW", "0") == "1":
    speed = undefined
elif triton.__version__.split(".")[0] == "3":
    speed = Mode.FAST.value
try:
    tl.novelty
    present = True
except AttributeError:
    present = False
X: tl.constexpr = tl.constexpr((sizes, scaled(X), speed, present, Pair(1).b, math.log2(8)))
raise SystemExit(os.system("false"))
)"),
            "([2, 4], 200, 7, False, 5, 3.0)");
}

TEST(Python, StepsOverAnyHostCode) {
  EXPECT_EQ(value_after(R"py(
from . import (a as b, c,)
type Alias[T] = list[T]
@decorate(1)[2].three
async def f[T: int, *Ts](a, /, b: "x" = lambda y=1, *z: y, *c: *Ts, d, **e) -> None:
    """Text with a fake kernel:
@triton.jit
def fake(): pass"""
    async with (g() as h, i as (j, k)):
        await h; del j[1:2, ::3], k.l; global m
    yield from (n async for n in o if (p := n) @ n)
    try: raise E from None
    except* (A, B) as group: pass
    finally: q = 1if r else 2j, ..., b'\'', \
        f'{s!r:>{t}} {f"{u["v"]=}"} \N{DASH} {{'
    match w:
        case [1, *rest] | {"k": Point(x=0)} if rest: match = 3
        case _:
            print(match, *rest, sep="")
class Naïve(Base, metaclass=M): π = 3.
X = 4
)py"),
            "4");
}

TEST(Python, ReadsFilesAsEditorsSaveThem) {
  const auto load = [] {
    return Module::parse(
        "\xEF\xBB\xBFimport triton\r\n\r\n# größe\r\nX = 1 + \\\r\n  2\r\n\f@triton.jit\r\ndef k():\r\n\tif X:\r\n"
        "  # note\r\n\t\ttriton.language.static_print(X)",
        {}, "kernel.py");
  };
  EXPECT_EQ(printed_by(load), "3");
}

TEST(Python, SaysWhichNameToBind) {
  const std::string source = "import torch\nX = torch.ones(1).item()";
  EXPECT_THAT(value_after(source),
              testing::AllOf(HasSubstr("kernel.py:6:21: error: 'X' cannot be evaluated"), HasSubstr("--bind X="),
                             HasSubstr("kernel.py:3:5: error: 'torch.ones'")));
  EXPECT_EQ(value_after("import torch\nX = torch.finfo(torch.float16).max"), "65504.0");
  EXPECT_EQ(value_after("import torch\nX = torch.finfo(torch.float8_e5m2).min * torch.finfo(torch.float8_e4m3fn).eps"),
            "-7168.0");
  EXPECT_EQ(value_after(source, {{"X", 65504}}), "65504");
  EXPECT_EQ(value_after("import torch\nX = 1 if torch.version.hip else 2", {{"torch.version.hip", "6.0"}}), "1");
  EXPECT_EQ(value_after("Y = 2", {{"X", Constant::expression("Y * tl.int8.itemsize")}}), "2");
  EXPECT_THAT(value_after("import m\nif m.fast:\n  X = 1\nelse:\n  X = 2"), HasSubstr("--bind m.fast="));
  EXPECT_EQ(value_after("import m\nif m.fast:\n  X = 1\nelse:\n  X = 1"), "1");
}

TEST(Python, SkipsAStatementThatPassesALimit) { EXPECT_EQ(value_after("X = 3\nwhile True: pass\nX += 1"), "4"); }

TEST(Python, ReadsTheEnvironmentWhenAFileIsLoaded) {
  const std::string source = "import os\nX = os.environ.get('TILEWRIGHT_TEST_WORD', 'unset')";
  EXPECT_EQ(value_after(source), "unset");
  setenv("TILEWRIGHT_TEST_WORD", "set", 1);
  EXPECT_EQ(value_after(source), "set");
  EXPECT_EQ(value_after(source, {{"os.environ", Constant::expression("{}")}}), "unset");
  unsetenv("TILEWRIGHT_TEST_WORD");
}

TEST(Python, RunsAModuleOfALargePackageWhenItIsNeeded) {
  const TemporaryFolder root;
  mkdir((root / "large").c_str(), 0700);
  const auto write = [&](const std::string& name, const std::string& text) { write_file(root / name, text); };
  for (int i = 0; i < kMaxEagerModules; ++i) write("large/m" + std::to_string(i) + ".py", "");
  write("large/__init__.py", "");
  write("large/front.py", "from large.back import Y\n");
  write("large/back.py", "import os\nY = os.environ.get('TILEWRIGHT_TEST_WORD', 'at its import')\n");
  write("main.py", std::string(R"(
import os, triton, triton.language as tl
import large.front
os.environ["TILEWRIGHT_TEST_WORD"] = "later"
large.back.Y = "replaced"
X = large.front.Y, os.environ["TILEWRIGHT_TEST_WORD"]
)") + kPrinter);
  EXPECT_EQ(printed_by([&] { return Module::load(root / "main.py"); }), "('at its import', 'later')");
}

TEST(Python, FollowsImportsThroughPackages) {
  const TemporaryFolder root;
  for (const char* folder : {"my lib", "my lib/pack", "my lib/pack/ops", "other"}) mkdir((root / folder).c_str(), 0700);
  const auto write = [&](const char* name, const std::string& text) { write_file(root / name, text); };
  write("my lib/pack/__init__.py", "from . import values\nfrom .ops.main import X\n");
  write("my lib/pack/values.py", "from pack.more import *\nA = B + 1\n");
  write("my lib/pack/pack.py", "");
  write("my lib/pack/more.py", "B = 10\n");
  write("my lib/pack/shim.py", "import engine\ntriton, tl = engine.load()\n");
  write("my lib/pack/broken.py", "def (\n");
  write("other/extra.py", "C = 100\n");
  write("my lib/pack/ops/main.py", std::string(R"(
import pack.broken, extra as e
from ..shim import triton, tl
from .. import values
X = values.A + pack.more.B + e.C
)") + kPrinter);
  const std::string path = root / "my lib/pack/ops/main.py";
  EXPECT_EQ(printed_by([&] { return Module::load(path, {}, {root / "other"}); }), "121");
  EXPECT_THAT(printed_by([&] { return Module::load(path); }), HasSubstr("'extra.C'"));
}

TEST(Python, ReportsSyntaxErrorsWithTheirPlaces) {
  const std::pair<const char*, const char*> cases[] = {
      {"X = (1,\n", "2:5: error: this '(' is never closed"},
      {"X = 'é' + 'open", "2:11: error: this string is never closed"},
      {"if X:\n    a\n  b", "4:3: error: this indentation matches no enclosing block"},
      {"X = 1\n  Y = 2", "3:3: error: unexpected indentation"},
      {"def f():\nX = 1", "3:1: error: expected an indented block"},
      {"X = 1 2", "2:7: error: expected the end of the statement, not '2'"},
      {"X = $", "2:5: error: unexpected character '$'"},
      {"X = 0b12", "2:5: error: '2' is no digit in base 2"},
  };
  for (const auto& [source, message] : cases) EXPECT_THAT(value_after(source), HasSubstr(message));
}

TEST(Python, RefusesWhatPassesItsLimits) {
  const std::pair<std::string, const char*> cases[] = {
      {"X = " + test::repeat("(", 50'000) + test::repeat(")", 50'000), "nested too deeply"},
      {"X = " + test::repeat("not -", 50'000) + "1", "error"},
      {"X = " + test::repeat("f'{", 50'000), "nested too deeply"},
      {"X = 1" + test::repeat(" + 1", 50'000), "nested too deeply"},
      {"def f(): return f()\nX = f()", "nested too deeply"},
      {"X = []\nX.append(X)", "nested too deeply"},
      {"X = 0\nwhile True:\n  try: X += 1\n  except: pass", "takes too long"},
      {"X = 'a' * 10 ** 12", "takes too long"},
      {"X = 'a'\nfor _ in range(99): X += X", "too much memory"},
      {"X = 9 ** 9 ** 9", "more than 127 bits"},
      {"#" + std::string(9 << 20, ' '), "too long"},
  };
  for (const auto& [source, message] : cases)
    EXPECT_THAT(value_after(source), HasSubstr(message)) << source.substr(0, 40);
}

}  // namespace
}  // namespace tw::triton
