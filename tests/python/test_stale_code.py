"""A launch sees the present value of all that its kernel read from Python."""

import collections
import dataclasses
import decimal
import functools
import math
import os
import types
from typing import NamedTuple

import numpy as np
import pytest
import tilewright as tw
import tilewright.language as tl


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")


def result_of(kernel, *args):
    out = np.zeros(1)
    kernel[(1,)](out, *args)
    return out[0]


def storing(helper):
    @tw.jit
    def kernel(out):
        tl.store(out, helper())

    return kernel


# Each is a module in which `helper()` gives 1, and a statement after which it gives 2.
HELPERS = {
    "global": ("X = 1\ndef helper(): return X", "X = 2"),
    "global of a callee": ("X = 1\ndef inner(): return X\ndef helper(): return inner()", "X = 2"),
    "rebound callee": ("def inner(): return 1\ndef helper(): return inner()", "def inner(): return 2"),
    "replaced code": ("def helper(): return 1", "helper.__code__ = (lambda: 2).__code__"),
    "default": ("def helper(x=1): return x", "helper.__defaults__ = (2,)"),
    "keyword default": ("def helper(*, x=1): return x", "helper.__kwdefaults__['x'] = 2"),
    "mutable default": ("L = [0]\ndef helper(x=L): return len(x)", "L.append(0)"),
    "closure": ("def make(x): return lambda: x\nhelper = make(1)", "helper.__closure__[0].cell_contents = 2"),
    "comprehension": ("X = 1\ndef helper(): return sum(X for _ in range(1))", "X = 2"),
    "shadowed builtin": ("def helper(): return abs(1)", "def abs(x): return 2"),
    "nested container": ("D = {'a': [1]}\ndef helper(): return len(D['a'])", "D['a'].append(1)"),
    "large container": ("L = [1] * 1000\ndef helper(): return L[-1]", "L[-1] = 2"),
    "equal value": ("X = 4\ndef helper(): return 1 if type(X) is int else 2", "X = 4.0"),
    "attribute": ("S = types.SimpleNamespace(x=1)\ndef helper(): return S.x", "S.x = 2"),
    "attribute by a local": ("S = types.SimpleNamespace(x=1)\ndef helper():\n s = S\n return s.x", "S.x = 2"),
    "new attribute": ("S = types.SimpleNamespace()\ndef helper(): return getattr(S, 'x', 1)", "S.x = 2"),
    "attribute of a function": ("def helper(): return helper.x\nhelper.x = 1", "helper.x = 2"),
    "method": ("class C:\n x = 1\n def get(self): return self.x\nhelper = C().get", "C.x = 2"),
    "property": ("X = 1\nclass C:\n x = property(lambda _: X)\nc = C()\ndef helper(): return c.x", "X = 2"),
    "partial": ("L = [1]\nhelper = functools.partial(len, L)", "L.append(1)"),
    "array": ("A = np.ones(1)\ndef helper(): return A[0]", "A[0] = 2"),
    "environment": ("def helper(): return int(os.environ['SOME_SCALE'])", "os.environ['SOME_SCALE'] = '2'"),
    "import": ("def helper():\n import os\n return int(os.getenv('SOME_SCALE'))", "os.environ['SOME_SCALE'] = '2'"),
    "globals()": ("X = 1\ndef helper(): return globals()['X']", "X = 2"),
    "cleared cache": ("X = 1\n@functools.cache\ndef helper(): return X", "X = 2\nhelper.cache_clear()"),
}


@pytest.mark.parametrize("module, change", HELPERS.values(), ids=HELPERS)
def test_what_a_python_function_reads_is_live(module, change, monkeypatch):
    monkeypatch.setenv("SOME_SCALE", "1")
    names = {"types": types, "functools": functools, "np": np, "os": os}
    exec(module, names)
    kernel, out = storing(names["helper"]), np.zeros(1)
    assert kernel[(1,)](out) is kernel[(1,)](out) and out[0] == 1
    exec(change, names)
    assert result_of(kernel) == 2


def test_a_function_of_plain_values_runs_again_only_when_they_change():
    calls, settings = [], {"scale": 3, "step": 0}

    def helper():
        calls.append(None)
        return math.floor(settings["scale"] * 1.5) + tw.cdiv(5, 2)

    kernel, out = storing(helper), np.zeros(1)
    first = kernel[(1,)](out)
    assert kernel[(1,)](out) is first and len(calls) == 1 and out[0] == 7
    settings["step"] += 1
    assert kernel[(1,)](out) is first and kernel[(1,)](out) is first and len(calls) == 2


def test_a_change_is_not_hidden_by_a_call_with_other_arguments():
    table = {1: 10, 2: 20}

    def look_up(key):
        return table[key]

    @tw.jit
    def kernel(out, KEY: tl.constexpr):
        tl.store(out, look_up(KEY))

    assert result_of(kernel, 1) == 10
    compiled = kernel[(1,)](np.zeros(1), 1)
    table[1] = 11
    compiled[(1,)](np.zeros(1), 2)
    assert result_of(kernel, 1) == 11


def test_objects_that_are_made_anew_by_each_call_compile_once():
    class Layout:
        def __init__(self, rows):
            self.rows = rows

        def size(self):
            return tl.constexpr(2 * self.rows)

    @tw.jit
    def kernel(out):
        tl.store(out, Layout(3).size())

    out = np.zeros(1)
    assert kernel[(1,)](out) is kernel[(1,)](out) and out[0] == 6


@pytest.mark.parametrize(
    "container, change",
    [
        ([], lambda it: it.append(1)),
        ([1, 2], lambda it: it.pop()),
        ([1, 2], lambda it: it.reverse()),
        ({1}, lambda it: it.add(2)),
        ({}, lambda it: it.update({3: 0})),
        ({1: 0, 2: 0}, lambda it: it.update({1: it.pop(1)})),
        (collections.OrderedDict({1: 0, 2: 0}), lambda it: it.move_to_end(1)),
    ],
)
def test_a_container_that_changes_is_read_again(container, change):
    holder = types.SimpleNamespace(nested=({"it": container},))

    @tw.jit
    def kernel(out):
        tl.store(out, sum([10**place * item for place, item in enumerate(list(holder.nested[0]["it"]))]))

    for _ in range(2):
        assert result_of(kernel) == sum(10**place * item for place, item in enumerate(container))
        change(container)


def test_names_that_appear_and_settings_of_functions_are_live(monkeypatch):
    flag, options = tl.constexpr(1), types.SimpleNamespace()

    @tw.jit
    def helper(x=100):
        return x

    @tw.jit
    def kernel(out, extra=1000):
        tl.store(out, flag + 10 * hasattr(options, "fast") + helper() + extra + round(0.0))

    assert result_of(kernel) == 1101
    flag.value = 2
    assert result_of(kernel) == 1102
    options.fast = True
    assert result_of(kernel) == 1112
    helper.fn.__defaults__ = (200,)
    assert result_of(kernel) == 1212
    kernel.fn.__defaults__ = (2000,)
    assert result_of(kernel) == 2212
    monkeypatch.setitem(globals(), "round", lambda x: 10000)
    assert result_of(kernel) == 12212


@dataclasses.dataclass(frozen=True)
class Frozen:
    a: object


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    a: object


@dataclasses.dataclass(unsafe_hash=True)
class Uncompared:
    a: object = dataclasses.field(compare=False)


class Named(NamedTuple):
    a: object


def kind_of(value):
    return ["0", "0.0", "-0.0", "False"].index(repr(value))


@pytest.mark.parametrize("record", [Frozen, Slotted, Uncompared, Named])
def test_records_that_compare_equal_are_told_apart(record):
    holder = types.SimpleNamespace()

    @tw.jit
    def of_argument(out, RECORD: tl.constexpr):
        tl.store(out, kind_of(RECORD.a.a[0]))

    @tw.jit
    def of_global(out):
        tl.store(out, kind_of(holder.record.a))

    for kind, value in enumerate([0, 0.0, -0.0, False]):
        holder.record = record(value)
        assert result_of(of_argument, record(Frozen((value,)))) == kind == result_of(of_global)
    out = np.zeros(1)
    assert of_argument[(1,)](out, record(Frozen((0,)))) is of_argument[(1,)](out, record(Frozen((0,))))


def test_plain_constants_that_compare_equal_are_told_apart():
    @tw.jit
    def kernel(out, A: tl.constexpr, B: tl.constexpr, C: tl.constexpr):
        tl.store(out, kind_of(A) + 10 * kind_of(B[0]) + 100 * len(C.to_eng_string()))

    for kind, value in enumerate([0, 0.0, -0.0, False]):
        assert result_of(kernel, value, (0,), decimal.Decimal(1)) == kind + 100
        assert result_of(kernel, 0, (value,), decimal.Decimal("1.0")) == 10 * kind + 300


def test_records_still_compare_as_in_python():
    usual, table = Frozen(4), {Frozen(4): 10}

    @tw.jit
    def kernel(out, RECORD: tl.constexpr):
        tl.store(out, (RECORD == usual) + table.get(RECORD, 0))

    assert [result_of(kernel, Frozen(value)) for value in (4, 4.0, 5)] == [11, 11, 0]


def test_a_record_that_has_changed_does_not_answer_for_its_old_value():
    @tw.jit
    def kernel(out, RECORD: tl.constexpr, READS: tl.constexpr):
        tl.store(out, RECORD.a if READS else 0)

    first = Uncompared(1)
    result_of(kernel, first, False)
    first.a = 2
    assert [result_of(kernel, Uncompared(1), True), result_of(kernel, first, True)] == [1, 2]
