"""The kernels of tuning.json and server.bundle, which release 0.1 wrote. None of the three files may change.

TILEWRIGHT_CPU_ISA=portable OMP_NUM_THREADS=1 TILEWRIGHT_TUNING_FILE=tuning.json python server.py server.bundle
"""

import sys

import numpy as np
import tilewright as tw
import tilewright.language as tl

COUNT = "__global__ void count(int* x) {\n  for (int i = 0; i < STEPS; ++i) atomic_add(x, 1);\n}\n"
ALIAS = "__global__ void alias(int* x __noalias) { int old = *x; *(int*)(long)x = 7; *(x + 1) = old; }"


@tw.autotune([tw.Config({"STEPS": 1_000_000}), tw.Config({"STEPS": 1})], key=[])
@tw.jit
def count(x, STEPS: tl.constexpr):
    for _ in range(STEPS):
        tl.atomic_add(x, 1)


@tw.jit
def guarded(x):
    tl.device_assert(tl.load(x) == 0, "not fresh")
    tl.store(x, 5)


@tw.jit
def hashed(x):
    i = tl.arange(0, 4)
    tl.store(x + i, 1, mask=i * 1103515245 + 12345 > 0)


def result_of(kernel):
    x = np.zeros(4, "i4")
    kernel[(1,)](x)
    return x.tolist()


def tile_c_count(source):
    return tw.kernel(source, autotune_vals=[tw.config({"STEPS": steps}) for steps in (1_000_000, 1)])


if __name__ == "__main__":
    for each in (count, guarded, hashed, tw.kernel(ALIAS), tile_c_count("\ufeff" + COUNT.replace("\n", "\r\n"))):
        print(result_of(each))
    tw.save_bundle(sys.argv[1])
