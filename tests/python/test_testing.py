"""`tw.testing`, in today's spellings and those of 2021."""

import csv
import itertools
import types

import numpy as np
import pytest
import tilewright as tw


def test_the_forms_of_do_bench():
    calls = itertools.count()

    def bench(**options):
        return tw.testing.do_bench(lambda: next(calls), warmup=0, rep=1, device="cpu", **options)

    assert type(bench()) is float
    assert len(bench(percentiles=[0.2, 0.8])) == 3 and len(bench(return_mode="all")) >= 3
    least, most = bench(quantiles=[0, 1])
    assert least <= most and isinstance(bench(quantiles=[0.5]), float) and next(calls) > 20
    for wrong in ({"quantiles": [2]}, {"return_mode": "mode"}):
        with pytest.raises(ValueError):
            bench(**wrong)


def test_do_bench_gives_the_three_figures_of_2021_when_asked():
    quick = {"warmup": 0, "rep": 0, "device": "cpu"}
    median, low, high = tw.testing.do_bench(list, percentiles=(0.2, 0.8), **quick)
    assert low <= median <= high and type(tw.testing.do_bench(list, **quick)) is float


def test_nominal_peaks():
    from tilewright._driver import driver

    cores = driver.active.utils.get_device_properties()["multiprocessor_count"]
    # An A100 has 108 at 1410 MHz.
    assert tw.testing.get_max_tensorcore_tflops(np.float16, 1410e3) * 108 / cores == pytest.approx(312, abs=0.5)
    assert tw.testing.get_max_simd_tflops(tw.language.float32, 1410e3) * 108 / cores == pytest.approx(19.5, abs=0.05)
    with pytest.raises(ValueError, match="dtype"):
        tw.testing.get_max_simd_tflops(np.int8, 1)


def test_gradients_are_dropped_before_each_run():
    tensor, seen = types.SimpleNamespace(grad=None), []

    def step():
        seen.append(tensor.grad)
        tensor.grad = 1

    tw.testing.do_bench(step, warmup=0, rep=1, grad_to_none=[tensor], device="cpu")
    assert set(seen) == {None}


LINES = ['a, "b"', "$x_{ <é>"]


def figure(m, n, line, scale):
    return np.array([m * n * line * scale, 0, 100]) if line == 2 else np.float32(m * n * line * scale)


@pytest.mark.parametrize(
    "describe, run",
    [
        (
            lambda: tw.testing.Benchmark(
                x_names=["m", "n"],
                x_vals=[1, (2, 2)],
                line_arg="line",
                line_vals=[1, 2],
                line_names=LINES,
                plot_name="a/<b> #1",
                args={"scale": 0.5},
                styles=[("red", "-"), ("blue", "--")],
            ),
            lambda mark, folder: mark.run(save_path=folder, print_data=True),
        ),
        (
            lambda: tw.testing.Benchmark(
                x_names=["m", "n"],
                x_vals=[1, 2],
                y_name="line",
                y_vals=[1, 2],
                y_lines=LINES,
                plot_name="a/<b> #1",
                args={},
                x_log=True,
            ),
            lambda mark, folder: mark.run(False, False, str(folder), scale=0.5),
        ),
        (
            lambda: [
                tw.testing.Benchmark(
                    ["m", "n"], [1, 2], "line", [1, 2], LINES, "GB/s", True, "a/<b> #1", {"scale": 0.5}
                )
            ],
            lambda mark, folder: mark.run(str(folder), True),
        ),
    ],
    ids=["today", "late March 2021", "early March 2021"],
)
def test_a_report(describe, run, tmp_path):
    pytest.importorskip("matplotlib")
    folder = tmp_path / "new folder"
    run(tw.testing.perf_report(describe())(figure), folder)
    with open(folder / "a_<b> #1.csv", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [
            ["m", "n", *LINES],
            ["1", "1", "0.500000", "1.000000"],
            ["2", "2", "2.000000", "4.000000"],
        ]
    assert (folder / "a_<b> #1.png").read_bytes().startswith(b"\x89PNG")
    assert '<img src="a_%3Cb%3E%20%231.png" alt="a_&lt;b&gt; #1">' in (folder / "results.html").read_text()


def test_comparisons():
    x = np.array([100.0, 0.0])
    assert tw.testing.allclose(x, x + 0.9) and tw.testing.allclose(0 * x, 0 * x)
    assert not tw.testing.allclose(x, x + 2) and not tw.testing.allclose(x, x * np.nan)
    tw.testing.assert_close(x, x + 0.005)
    with pytest.raises(AssertionError):
        tw.testing.assert_close(x, x + 0.005, atol=lambda dtype: 1e-3)


def test_do_bench_cudagraph(torch, torch_device):
    x = torch.zeros(16, device=torch_device)
    assert tw.testing.do_bench_cudagraph(lambda: x.add_(1), rep=1) > 0 and x[0] > 3
