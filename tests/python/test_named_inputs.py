"""How the inputs of an expression are told from an operator's options."""

import numpy as np
import pytest
import tilewright as tw

A, ONE = np.full((1, 1), -2, "f4"), np.ones((1, 1), "f4")


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")


def test_a_keyword_that_the_epilogue_names_is_an_input():
    assert tw.ops.gemm(A, ONE, epilogue="acc > 0 ? acc : alpha * acc", alpha=0.25) == -0.5
    assert tw.ops.gemm(A, ONE, epilogue="acc * c + beta", c=3 * ONE, beta=1) == -5
    beta = "__device__ auto beta(auto x) { return x + 1; }"
    assert tw.ops.gemm(A, ONE, ONE, alpha=3, beta=2, epilogue="beta(acc) /* not alpha */", functions=beta) == -3


def test_inputs_may_have_the_names_of_options():
    inputs = {"alpha": 10, "b": ONE, "out": 100}
    assert tw.ops.gemm(A, ONE, alpha=2, epilogue="acc * alpha + b + out + y", inputs=inputs, y=1000) == 1061
    assert tw.ops.map("out + expression", inputs={"out": A, "expression": 5}) == 3
    assert tw.ops.reduce("sum", A, expression="x * axis", inputs={"axis": 3}) == -6
    assert tw.ops.conv2d(A[None, None], ONE[None, None], epilogue="acc + w", inputs={"w": 7}) == 5
    assert tw.ops.map("2 * inputs", inputs=A) == -4
    for call in (
        lambda: tw.ops.map("x", x=A, inputs={"x": A}),
        lambda: tw.ops.reduce("sum", A, expression="2 * x", inputs={"x": A}),
    ):
        with pytest.raises(tw.CallError, match="two inputs called 'x'"):
            call()


def test_c_needs_a_beta():
    for factors in ([A, ONE, ONE], [[A], [ONE], [ONE]]):
        with pytest.raises(tw.CallError, match="'c' is given without 'beta'"):
            tw.ops.gemm(*factors)
    assert tw.ops.gemm(A, ONE, np.nan * ONE, beta=0) == -2


def test_a_number_may_need_all_of_a_u64():
    golden, x = 0x9E3779B97F4A7C15, np.array([1, 3, 2**64 - 1], "u8")
    for number in (golden, np.uint64(golden)):
        np.testing.assert_array_equal(tw.ops.map("x * s", x=x, s=number), x * np.uint64(golden))
    assert tw.ops.map("x < s", x=x, s=golden).tolist() == [True, True, False]
    assert tw.ops.gemm(ONE, ONE, epilogue="acc * s", s=golden) == np.float32(golden)
    with pytest.raises(tw.CallError, match="'s' is an integer that does not fit"):
        tw.ops.map("x * s", x=x, s=2**64)
