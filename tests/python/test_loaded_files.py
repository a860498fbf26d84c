"""A file that the command reads without Python means what it means to the Python package, or is refused."""

import json
import os
import random
import re
import subprocess
import textwrap
from pathlib import Path

import pytest
import tilewright as tw

TOOL = Path(tw.__file__).parents[2] / "tilewright"
pytestmark = pytest.mark.skipif(not TOOL.exists(), reason="the command has not been built")

HEAD = "import functools, json, operator, os, sys, types\nimport triton\nimport triton.language as tl\n"
ENVIRONMENT = {"SEVEN": "7", "WORD": "seven", "TILEWRIGHT_DEVICE": "interp"}
NEIGHBOURS = {
    "settings.py": "X = 1\n_X = 1\nL = [1]\ndef configure(value):\n    global X\n    X = value\n",
    "patch.py": "import settings\nsettings.X = 7\n",
    "dark_patch.py": "import json, settings\nsettings.X = json.loads('7')\n",
    "listed.py": "__all__ = ['Y']\nX = 1\nY = 7\n",
    "reader.py": "import os\nX = int(os.environ.get('OWN', 1))\n",
    "needy.py": "import absent_package\nX = 1\n",
    "pack/__init__.py": "from . import values\nvalues.X = 7\n",
    "pack/values.py": "X = 1\n",
}

RUNNER = """
    import json, os, runpy, sys
    import numpy as np
    sys.path.insert(0, sys.argv[1])
    modules, environment, results = set(sys.modules), dict(os.environ), []
    for path in sys.argv[2:]:
        y = np.zeros(1, "f4")
        runpy.run_path(path, run_name="kernel")["k"][(1,)](y, 6)
        results.append(float(y[0]))
        os.environ.clear()
        os.environ.update(environment)
        for name in set(sys.modules) - modules:
            if sys.argv[1] in str(getattr(sys.modules[name], "__file__", "")):
                del sys.modules[name]
    print(json.dumps(results))
"""

# Each gives 7 in Python, and must do so without it.
EVALUATED = [
    "X = 1\ndef f(v):\n  global X\n  X = v\nf(7)",
    "def f():\n  n = 1\n  def g():\n    nonlocal n\n    n += 3\n  g(); g()\n  return n\nX = f()",
    "D = {'a': 1}\ndef f(d): d['a'] = 7\nf(D)\nX = D['a']",
    "A = [1]\nB = A\nB[0] = 7\nX = A[0]",
    "A = [1]\nB = A\nB += [6]\nX = sum(A)",
    "A = [3]\nX = A.pop() + len(A) + 4",
    "A = [1]\nfor a in A:\n  if a < 7: A.append(a + 1)\nX = len(A)",
    "Y = 7\ndef f(v=Y): return v\nY = 1\nX = f()",
    "def f(seen=[]):\n  seen.append(1)\n  return len(seen)\nf()\nX = f() + 5",
    "Y = 7\ndef f(): return Y\nX = f()\nY = 1",
    "N = []\n@functools.lru_cache(None)\ndef f(): N.append(1)\nf(); f()\nX = len(N) + 6",
    "def more(f): return functools.wraps(f)(lambda: f() + 6)\n@more\ndef g(): return 1\nX = g()",
    "class C:\n  X = 1\nclass D(C): pass\nC.X = 7\nX = D.X",
    "class C:\n  X = 1\n  @classmethod\n  def set(cls): cls.X = 7\nC.set()\nX = C.X",
    "import enum\nclass E(enum.Enum):\n  A = 1\n  B = 7\nX = 1 if E.A == 1 else E['B'].value",
    "S = types.SimpleNamespace(x=1)\nsetattr(S, 'x', 7)\nX = S.x",
    "X = 1\nglobals()['X'] = 7",
    "X = 1\n[X := v for v in (1, 7)]",
    "X = 1 if [1] == (1,) else len({1, 1}) + 6",
    "X = int(os.environ['SEVEN'])",
    "X = 7 if 'SEVEN' in os.environ and os.getenv('UNSET') is None else 1",
    "os.environ.setdefault('OWN', '7')\nimport reader\nX = reader.X",
    "import reader\nos.environ['OWN'] = '2'\nX = reader.X + 6",
    "try: X = int(os.environ['WORD'])\nexcept KeyError: X = 1\nexcept (TypeError, ValueError): X = 7",
    "X = 1\ntry:\n  X = 7\n  {}['a']\n  X = 2\nexcept LookupError: pass",
    "X = 1\ndef f():\n  global X\n  try: return 1\n  finally: X = 7\nf()",
    "try:\n  import json\n  X = 7\nexcept ImportError: X = 1",
    "try:\n  import absent_package\n  X = 7\nexcept ImportError: X = 7",
    "if json.loads('1'): X = 7\nelse: raise SystemExit",
    "import settings\nsettings.configure(7)\nX = settings.X",
    "from settings import X, configure\nconfigure(5)\nX += 6",
    "import patch\nfrom settings import X",
    "from pack.values import X",
    "X = 7\nfrom listed import *",
    "_X = 7\nfrom settings import *\nX = _X",
    "L = [7]\nprint(L, file=sys.stderr)\nY = json.loads(str(L[0]))\nX = L[0]",
    "from triton.backends import backends\nX = 6 + sum(each.driver.is_active() for each in backends.values())",
    "L = list(map(json.loads, ['1']))\nM = list(filter(json.loads, ['1']))\nX = 7",
    "X = 1 if [1, (2,)] == [1, [2]] or (1,) in [[1]] else 7",
    "X = 1 if 2**53 + 1 == float(2**53) else 7",
    "import builtins\nold, builtins.abs = abs, lambda v: 7\nX = abs(1)\nbuiltins.abs = old",
    "X = 7 if filter(None, []) else 1",
    "S = frozenset({1})\nR = S\nS |= {2}\nX = len(R) + 6",
    "L = [3, 4]\nL = filter(None, L)\nX = sum(L)",
    "class A:\n  X = 7\nclass B(A): pass\nclass C(A): pass\nclass D(B, C): pass\nX = D.X",
    "X = len(f'{2=}') + 4",
    "from packaging.version import parse as v\nX = 7 if v('3.6rc1') < v('3.6') == v('3.6.0') < v('3.6.0.post1') else 1",
    "D = {'a': 7, 'b': json.loads('1')}\nX = D['a']",
]

# Each gives 7 in Python, and is refused without it.
REFUSED = [
    "try: X = json.loads('7')\nexcept Exception: X = 1",
    "def f():\n  try: return json.loads('7')\n  except: return 1\nX = f()",
    "try:\n  json.loads('[')\n  X = 1\nexcept ValueError: X = 7",
    "X = 7\ntry:\n  json.loads('[')\n  X = 1\nexcept ValueError: pass",
    "try:\n  import numpy.linalg, pytest\n  X = 7\nexcept ImportError: X = 1",
    "try: from needy import X\nexcept ImportError: X = 7",
    "import contextlib\nX = 7\nwith contextlib.suppress(ValueError):\n  json.loads('[')\n  X = 1",
    "X = 1\ndef f():\n  global X\n  X = json.loads('7')\nf()",
    "X = 1\ndef f():\n  global X\n  X = 7\nif json.loads('1'): f()",
    "def f(_):\n  global X\n  X = 7\nlater = json.JSONDecoder(parse_int=f)\nX = 1\nlater.decode('0')",
    "L = [1]\noperator.setitem(L, 0, 7)\nX = L[0]",
    "A = [1]\nB = {'k': (A,)}\noperator.setitem(B['k'][0], 0, 7)\nX = max([A])[0]",
    "A = [1]\nB = A if json.loads('1') else []\nB[0] = 7\nX = A[0]",
    "A, C = [1], [1]\nif json.loads('1'): B = A\nelse: B = C\nB[0] = 7\nX = A[0]",
    "L = [1]\nfor v in json.loads('[6]'): L.append(v)\nX = sum(L)",
    "X = 1\nfor v in range(8):\n  if v == json.loads('7'): break\n  X = v + 1",
    "X = 1\nwhile json.loads(str(X)) < 7: X += 1",
    "L = [1]\nadd = L.append\nany(map(add, json.loads('[6]')))\nX = sum(L)",
    "X = 1\nclass C:\n  def __init__(self):\n    global X\n    X = 7\nC()",
    "class C:\n  X = 1\n  def grow(self): type(self).X = 7\nC().grow()\nX = C.X",
    "X = 1\nclass B:\n  def __init_subclass__(cls):\n    global X\n    X = 7\nclass C(B): pass",
    "X = 1\ndef g():\n  global X\n  X = 7\n  yield\nnext(g())",
    "X = 1\nexec('X = 7')",
    "X = 1\nglobals().update(json.loads('{\"X\": 7}'))",
    "X = 1\nmatch 7:\n  case X: pass",
    "X = 1\nimport io\nwith io.StringIO('7') as X: X = int(X.read())",
    "pairs = zip([1], [1])\nlist(pairs)\nX = 7 - len(list(pairs))",
    "D = {}\nkeys = D.keys()\nD[0] = 0\nX = 6 + len(keys)",
    "D = {'z': zip([1], [2])}\nX = len(list(D['z'])) + len(list(D['z'])) + 6",
    "Y = 1\nlater = map(lambda v: v + Y, [1])\nY = 6\nX = sum(later)",
    "class A:\n  X = 1\nclass B(A): pass\nclass C(A):\n  X = 7\nclass D(B, C): pass\nX = D.X",
    "import typing\nclass P(typing.NamedTuple):\n  a: int\n  def __len__(self): return 7\nX = len(P(1))",
    "X = len(str(range(3))) - 4",
    "X = len(f'{1.0:.3}') + 4",
    "X = len('\\u00e9a'[::-1]) + 5",
    "if json.loads('0'): os.environ['TRITON_DEBUG'] = '1'\nX = 7",
    "def f(v=1): return v\nf.__defaults__ = (7,)\nX = f()",
    "@functools.cache\ndef f(): return Y\nY = 1\nf()\nY = 7\nf.cache_clear()\nX = f()",
    "X = list({8, 7, 1})[2]",
    "import dark_patch\nfrom settings import X",
    "import settings\nif json.loads('1'): settings.X = 7\nX = settings.X",
    "import settings\nif json.loads('0'): import patch\nX = settings.X + 6",
    "import settings\nsetattr(settings, json.loads('\"X\"'), 7)\nX = settings.X",
    "X = 1\nfrom re import *\nX = int(X) - 57",
    "os.environ.update(json.loads('{\"OWN\": \"7\"}'))\nX = int(os.getenv('OWN', 1))",
]

# The kernel gives 7 for n = 6.
SCALED = "@triton.jit\ndef k(y, n, B: tl.constexpr = 1):\n    tl.store(y, B)\n"
TUNED = "@triton.autotune([triton.Config({'B': b}) for b in (1, 4, 7, 9)], ['n'], "
EVALUATED_DECORATORS = [
    "def scaled(kernel): return triton.heuristics({'B': lambda args: args['n'] + 1})(kernel)\n@scaled",
    (
        "def my_autotune(configs): return triton.autotune(configs[1:], [])\n"
        "@my_autotune(configs=[triton.Config({'B': 1}), triton.Config({'B': 7})])"
    ),
    "@triton.heuristics({'B': lambda args: 2})\n@triton.heuristics({'B': lambda args: args['B'] + 5})",
    "@triton.autotune([triton.Config({'B': 2})], [])\n@triton.heuristics({'B': lambda args: args['B'] + 5})",
    TUNED + "{'early_config_prune': lambda all, args, **_: [c for c in all if c.kwargs['B'] == args['n'] + 1]})",
    TUNED + "{'perf_model': lambda n, B, num_warps, **_: abs(B + num_warps - n - 5), 'top_k': 1})",
    TUNED + "{'early_config_prune': lambda all, args: all[:3], 'perf_model': lambda B, **_: -B, 'top_k': 0.25})",
    "@triton.autotune([triton.Config({'B': 7})], [], {'early_config_prune': json.loads}, do_bench=json.loads('0'))",
]
REFUSED_DECORATORS = [
    "def scaled(kernel): return triton.heuristics({'B': lambda _: 7})(kernel) if json.loads('1') else kernel\n@scaled",
    "@operator.methodcaller('__call__', {'B': lambda _: 7})(triton.heuristics)",
    "@triton.heuristics({json.loads('\"B\"'): lambda _: 7})",
    "@triton.autotune([triton.Config(json.loads('{\"B\": 7}'))], [])",
    TUNED + "{'early_config_prune': lambda all, args: [all[json.loads('2')]]})",
    TUNED + "**{json.loads('\"prune_configs_by\"'): {'early_config_prune': lambda all, args: all[2:3]}})",
    (
        "@triton.autotune([triton.Config({'B': 7}, num_warps=w) for w in (1, 2)], [], "
        "pre_hook=lambda args, reset_only=False: args['y'].fill(0))"
    ),
    (
        "@triton.autotune([triton.Config({'B': 7}, num_warps=w) for w in (1, 2)], [], "
        "post_hook=lambda args, exception: args['y'].fill(0))"
    ),
]


def with_kernel(prelude):
    return f"{HEAD}{prelude}\n@triton.jit\ndef k(y, n):\n    tl.store(y, X)\n"


@pytest.fixture
def both_ways(tmp_path, run_python):
    """For each text, what its kernel gives in Python, and what the command gives: a number, or its error."""

    def load(path):
        command = [TOOL, "run", path, "y=f32[1]", "n=6", "--grid=1", "--device=interp", "--print=y"]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ENVIRONMENT, check=False)
        assert done.returncode == 0 or re.search(r"\.py:\d+:\d+: error: ", done.stderr), done.stderr
        return float(done.stdout.split()[-1]) if done.returncode == 0 else done.stderr

    def run(texts):
        kernels = {f"kernel{index}.py": text for index, text in enumerate(texts)}
        for name, text in (NEIGHBOURS | kernels).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        paths = [tmp_path / name for name in kernels]
        done = run_python(RUNNER, launcher=["-m", "tilewright"], arguments=[tmp_path, *paths], env=ENVIRONMENT)
        return zip(texts, json.loads(done.stdout), map(load, paths), strict=True)

    return run


def test_what_can_be_evaluated_means_the_same(both_ways):
    texts = [with_kernel(prelude) for prelude in EVALUATED] + [f"{HEAD}{top}\n{SCALED}" for top in EVALUATED_DECORATORS]
    assert [(text, ours) for text, python, ours in both_ways(texts) if not python == ours == 7] == []


def test_the_rest_is_refused_with_what_to_give(both_ways):
    texts = [with_kernel(prelude) for prelude in REFUSED] + [f"{HEAD}{top}\n{SCALED}" for top in REFUSED_DECORATORS]
    advises = re.compile("--bind|--config|must give each argument").search
    assert [(text, ours) for text, python, ours in both_ways(texts) if python != 7 or not advises(str(ours))] == []


class Generator:
    """Makes preludes that never raise. With `has_unknowns`, some of their parts need Python."""

    STATE = (
        "import settings\nA, B = 1, 2\nL, M = [3], [4]\nD = {'n': 5, 'l': [6]}\nS = types.SimpleNamespace(n=7, l=[8])\n"
        "class C:\n    n = 9\n    l = [10]\ndef f0(l): return l\n"
    )
    NUMBERS = ("A", "B", "D['n']", "S.n", "C.n", "settings.X")
    LISTS = ("L", "M", "D['l']", "S.l", "C.l", "settings.L")

    def __init__(self, seed, has_unknowns):
        self.pick = random.Random(seed).choice
        self.has_unknowns = has_unknowns
        self.functions = ["f0"]

    def one_of(self, known, unknown):
        return self.pick(known * 2 + unknown if self.has_unknowns else known)()

    def number(self):
        known = [
            lambda: str(self.pick(range(20))),
            lambda: self.pick(self.NUMBERS),
            lambda: f"({self.pick(self.NUMBERS)} + {self.list()}[-1]) % 50",
        ]
        return self.one_of(known, [lambda: f"json.loads('{self.pick(range(20))}')"])

    def list(self, names=LISTS):
        known = [lambda: self.pick(names)] * 4 + [
            lambda: f"[{self.pick(range(20))}]",
            lambda: f"{self.pick(self.functions)}({self.pick(names)})",
        ]
        unknown = [
            lambda: f"operator.getitem([{self.pick(names)}], 0)",
            lambda: f"({self.pick(names)} if {self.test()} else {self.pick(names)})",
        ]
        return self.one_of(known, unknown)

    def test(self):
        return self.one_of([lambda: f"{self.pick(self.NUMBERS)} % 2"], [lambda: f"json.loads('{self.pick('01')}')"] * 2)

    def block(self, depth, names, last=""):
        lines = [self.statement(depth + 1, names) for _ in range(self.pick([1, 2]))]
        return textwrap.indent("\n".join([*lines, last]).rstrip(), "    ")

    def risk(self):
        return self.one_of([lambda: f"1 // ({self.number()} % 2)"], [lambda: f"json.loads('{self.pick('1[')}')"] * 2)

    def function(self):
        names = (*self.LISTS, "l", "l", "l")
        body = self.block(0, names, f"return {self.list(names)}")
        self.functions.append(f"f{len(self.functions)}")
        return f"def {self.functions[-1]}(l):\n    global A, B, L, M\n{body}"

    def statement(self, depth, names):
        def block(last=""):
            return self.block(depth, names, last)

        known = [
            lambda: f"{self.pick(self.NUMBERS)} {self.pick(['=', '+='])} {self.number()}",
            lambda: f"{self.pick(names)} = {self.list(names)}",
            lambda: f"{self.pick(names)} += [{self.number()}]",
            lambda: f"{self.list(names)}[-1] = {self.number()}",
            lambda: f"{self.list(names)}.append({self.number()})",
            lambda: f"settings.configure({self.number()})",
        ]
        unknown = [
            lambda: f"operator.setitem({self.list(names)}, -1, {self.number()})",
            lambda: f"operator.methodcaller('__call__', {self.list(names)})({self.pick(self.functions)})",
        ]
        compound = [
            lambda: f"if {self.test()}:\n{block()}\nelse:\n{block()}",
            lambda: f"for _ in range({self.test()} + 1):\n{block(f'if {self.test()}: break')}",
            lambda: f"try:\n{block(self.risk())}\n{block()}\nexcept Exception:\n{block()}\nfinally:\n{block()}",
        ]
        return self.one_of(known + (compound if depth < 2 else []), unknown)

    def prelude(self):
        lines = [self.pick([self.function, *[lambda: self.statement(0, self.LISTS)] * 2])() for _ in range(5)]
        result = self.pick([self.pick(self.NUMBERS), f"sum({self.pick(self.LISTS)})"])
        return self.STATE + "\n".join(lines) + f"\nX = {result}"


@pytest.mark.parametrize("has_unknowns", [False, True])
def test_generated_preludes(both_ways, has_unknowns):
    count = 60 * int(os.environ.get("TILEWRIGHT_TEST_EFFORT", "1"))
    results = list(both_ways([with_kernel(Generator(seed, has_unknowns).prelude()) for seed in range(count)]))
    evaluated = [result for result in results if isinstance(result[2], float)]
    assert [(text, python, ours) for text, python, ours in evaluated if python != ours] == []
    assert count // 5 < len(evaluated) < count if has_unknowns else len(evaluated) == count
