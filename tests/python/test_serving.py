"""Contexts, warm-up, freezing and bundles."""

import numpy as np
import pytest
import tilewright as tw
import tilewright.language as tl

SERVER = """
    import sys
    import warnings

    import numpy as np
    import tilewright as tw
    import tilewright.language as tl

    warnings.simplefilter("error")

    @tw.autotune([tw.Config({"BLOCK": 64}), tw.Config({"BLOCK": 256})], key=["n"])
    @tw.jit
    def double(x, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)

    def serve(n, dtype=np.float32):
        x = np.ones(n, dtype)
        double[lambda meta: (tw.cdiv(n, meta["BLOCK"]),)](x, n)
        return tw.ops.map("x + 1", x=x).sum()

    step, bundle = sys.argv[1:]
    if step == "save":
        assert serve(300) == 900
        tw.warm_up(serve, sizes=(1, 40))
        assert tw.compile_count() > 0
        tw.save_bundle(bundle)
    else:
        tw.load_bundle(bundle)
        tw.freeze()
        assert [serve(n) for n in (1, 33, 300, 1001)] == [3, 99, 900, 3003]
        assert tw.compile_count() == 0
        try:
            serve(8, np.float64)
        except tw.CallError as error:
            print(error)
"""


def test_a_bundle_serves_with_no_compiler(run_python, tmp_path):
    env = {"TILEWRIGHT_DEVICE": "cpu", "TILEWRIGHT_CACHE_SIZE": "0"}
    bundle = tmp_path / "wärm up.bundle"
    run_python(SERVER, arguments=["save", bundle], env=env)
    served = run_python(SERVER, arguments=["load", bundle], env=env | {"PATH": "/nowhere", "TILEWRIGHT_CC": ""})
    assert "double was not prepared for cpu" in served.stdout and "'x' is f64*, not f32*" in served.stdout


def test_a_warm_up_hands_out_zeros_but_computes_a_new_map():
    x, kept, made = np.arange(1.0, 65).reshape(8, 8), np.ones((8, 8)), []

    def work():
        for call in (lambda: tw.ops.gemm(x, x), lambda: tw.ops.softmax(x), lambda: tw.ops.reduce("argmax", x, 1)):
            np.full((8, 8), 7.0), np.full(8, 7)  # NumPy hands this memory out again.
            made.append(call())
        made.append(tw.ops.map("2 * x", x=x.T))
        tw.ops.map("2 * x", x=x, out=kept)
        tw.ops.map(("2 * x", "x"), x=x, out=(None, kept))

    tw.warm_up(work)
    assert not any(each.any() for each in made[:3]) and (made[3] == 2 * x.T).all() and (kept == 1).all()


def test_a_context_is_frozen_alone():
    @tw.jit
    def put(x, VALUE: tl.constexpr):
        tl.store(x, VALUE)

    x, frozen = np.zeros(1, "f4"), tw.Context()
    put[(1,)](x, 1)
    with frozen:
        tw.warm_up(lambda: put[(1,)](x, 2))
        tw.freeze()
    put[(1,)](x, 3)
    assert tw.ops.map("x + 77", x=x) == 80
    with frozen:
        put[(1,)](x, 2)
        for missed in (lambda: put[(1,)](x, 3), lambda: tw.ops.map("x + 77", x=x)):
            with pytest.raises(tw.CallError, match="frozen"):
                missed()
    assert x == 2


def test_a_warm_up_takes_ranges_of_several_sizes():
    seen = set()
    tw.warm_up(lambda rows, columns: seen.add((rows, columns)), sizes=[(1, 3), (7, 8)])
    assert seen == {(rows, columns) for rows in (1, 2, 3) for columns in (7, 8)}
    with pytest.raises(tw.CallError, match="least, most"):
        tw.warm_up(print, sizes=(1, 2, 3))


def test_a_child_may_first_import_the_package_after_its_parent_has_used_threads(torch, run_python):
    source = """
        import os, signal, sys, torch
        x = torch.ones(1 << 22).exp().numpy()
        if (child := os.fork()) == 0:
            signal.alarm(120)
            import tilewright as tw
            os._exit(int(tw.ops.map("x - x", x=x).any()))
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    run_python(source, env={"OMP_NUM_THREADS": "2", "TILEWRIGHT_DEVICE": "cpu"})
