"""`tw.kernel`, and the rest of the host API of March 2021."""

import numpy as np
import pytest
import tilewright as tw

SHIFT = """
__global__ void shift(TYPE* y, const TYPE* x, short by, int n) {
  int i[BLOCK] = get_program_id(0) * BLOCK + 0 ... BLOCK;
  bool live[BLOCK] = i < n;
  *?(live)(y + i) = *?(live)(y + i) + *?(live)(x + i) + by;
}
__global__ void second(int* y) { /* } */ *y = '}'; }
"""


def grid_for(n):
    return lambda opt: (tw.cdiv(n, opt.BLOCK),)


def test_tensors_and_addresses(host_device):
    shift = tw.kernel(SHIFT, device="cpu", defines={"TYPE": np.float16, "BLOCK": 32}, num_warps=2)
    x, y = np.arange(100, dtype="f2"), np.zeros(100, "f2")
    assert shift(y, x, -3, 100, grid=grid_for(100)) is None
    shift(y.ctypes.data, x.ctypes.data, 1, np.int64(100), grid=[4])
    np.testing.assert_array_equal(y, 2 * x - 2)


@pytest.mark.parametrize("spelling", ["autotune_vals", "autotune_configs"])
def test_tuning_leaves_an_in_place_kernel_right(spelling, tmp_path):
    old = tw.tuning.configure(file=tmp_path / "tuning.json")
    configs = [
        tw.config(defines={"BLOCK": str(block), "TYPE": "int"}, num_warps=warps) for block, warps in ((16, 1), (64, 2))
    ]
    shift = tw.kernel(SHIFT, defines={"TYPE": "float"}, autotune_key=["n"], **{spelling: configs})
    seen = set()

    def grid(opt):
        seen.add((opt.defines["BLOCK"], opt.num_warps))
        return grid_for(100)(opt)

    y = np.zeros(100, "f4")
    shift(y, np.ones(100, "f4"), 1, 100, grid=grid)
    tw.tuning.configure(**old)
    assert (y == 2).all() and seen == {("16", 1), ("64", 2)} and shift.best_config.BLOCK in (16, 64)


def test_mistakes():
    defines = {"TYPE": "float", "BLOCK": 8}
    shift, x = tw.kernel(SHIFT, "interp", defines), np.zeros(8, "f4")
    for call, cause in (
        (lambda: tw.kernel(""), "empty"),
        (lambda: tw.kernel("__global__ void f(int* p) { *p = q; }"), "kernel.tc:1:34"),
        (lambda: tw.kernel(SHIFT, "gpu7", defines), "unknown device"),
        (lambda: tw.kernel(SHIFT, None, defines, autotune_key=["m"]), "'m'"),
        (lambda: shift(x, x, 1, grid=[1]), "'n'.*missing"),
        (lambda: shift(x, x, 1 << 20, 8, grid=[1]), "'by'"),
        (lambda: shift(x, np.zeros(8), 1, 8, grid=[1]), "'x'.*f64"),
        (lambda: shift(np.broadcast_to(x, 8), x, 1, 8, grid=[1]), "'y'.*read-only"),
    ):
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(AttributeError, match="TYPE"):
        shift(x, x, 1, 8, grid=lambda opt: (opt.TYPE,))


def test_read(tmp_path):
    path = tmp_path / "two é.c"
    path.write_bytes(b"\xef\xbb\xbf" + SHIFT.replace("\n", "\r\n").encode())
    assert tw.read(path) == SHIFT
    y = np.zeros(1, "i4")
    tw.kernel(tw.read(path, kernel_names=["second"]), "interp")(y, grid=(1,))
    assert y[0] == ord("}")
    with pytest.raises(ValueError, match="'third'"):
        tw.read(path, ["third"])


def test_a_script_of_2021(torch_device, run_python):
    source = f"""
import torch, triton

device = torch.device({torch_device!r})
kernel = triton.kernel({SHIFT!r}, device=device, defines={{"TYPE": torch.float32, "BLOCK": 128}})
x, y = torch.rand(1000, device=device), torch.zeros(1000, device=device)
launch = lambda: kernel(y.data_ptr(), x.data_ptr(), -1, 1000, grid=lambda opt: (triton.cdiv(1000, opt.BLOCK),))
launch()
assert triton.testing.allclose(y, x - 1)
median, low, high = triton.testing.do_bench(launch, warmup=1, rep=5, percentiles=(0.2, 0.8))
assert 0 < low <= median <= high
"""
    run_python(source, launcher=["-m", "tilewright"])
