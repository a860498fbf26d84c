"""How tensors of each framework are seen, and how results are made."""

import ctypes

import numpy as np
import pytest
import tilewright as tw
from tilewright._core.tensors import describe, empty_like
from tilewright.ops import _autograd


class Foreign:
    """Speaks the first DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def words_of(capsule):
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return (ctypes.c_uint64 * 6).from_address(
        get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    )


class WithByteOffset(Foreign):
    def __dlpack__(self):
        capsule = self.array.__dlpack__()
        words = words_of(capsule)
        words[0] -= 256
        words[5] += 256
        return capsule


class WithUnsignedStrides(Foreign):
    """Divides its strides in bytes as CuPy does."""

    def __dlpack__(self):
        capsule = self.array.__dlpack__()
        words = words_of(capsule)
        strides = (ctypes.c_uint64 * self.array.ndim).from_address(words[4])
        strides[:] = [stride % 2**64 // self.array.itemsize for stride in self.array.strides]
        return capsule


def test_a_view_is_seen_in_place():
    view = np.zeros((6, 10), "f2")[1::2, ::-3]
    for tensor in (view, Foreign(view), WithByteOffset(view), WithUnsignedStrides(view)):
        assert describe(tensor) == ("f16", (3, 4), (20, -3), "cpu", view.ctypes.data)


def test_a_reversed_view_of_cupy():
    cupy = pytest.importorskip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("there is no GPU")
    x = cupy.arange(12, dtype="f4").reshape(3, 4)[::-1, ::-2]
    assert (tw.ops.map("x + 1", x=x) == x + 1).all()


def test_a_misaligned_array_is_named():
    odd, even = np.frombuffer(bytearray(17), "f4", offset=1).reshape(2, 2), np.ones((2, 2), "f4")
    for name, call in (
        ("samples", lambda: tw.ops.map("samples + 1", samples=odd)),
        ("out", lambda: tw.ops.map("x", x=even, out=odd)),
        ("x", lambda: tw.ops.reduce("sum", odd)),
        ("x", lambda: tw.ops.softmax(odd)),
        ("b", lambda: tw.ops.gemm(even, odd)),
        ("bias", lambda: tw.ops.gemm(even, even, epilogue="acc + bias", bias=odd)),
    ):
        with pytest.raises(tw.CallError, match=f"^'{name}' is at the address .* not aligned"):
            call()


def test_host_memory_is_on_the_device_that_the_environment_names(host_device):
    assert describe(np.zeros(3))[3] == host_device


@pytest.mark.parametrize("dtype", [np.int8, "u16", "float32", np.dtype("f8"), bool, np.complex64, complex])
def test_a_result_has_the_type_asked_for(dtype):
    made = empty_like(np.zeros((2, 3)), dtype)
    assert (made.shape, made.dtype) == (
        (2, 3),
        np.dtype("uint16" if isinstance(dtype, str) and dtype == "u16" else dtype),
    )


def test_numpy_has_the_narrow_floats_of_ml_dtypes():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    for dtype, name in ((ml_dtypes.bfloat16, "bf16"), (ml_dtypes.float8_e4m3fn, "e4m3")):
        assert describe(empty_like(np.zeros(4, dtype)[::2]))[0] == name


@pytest.mark.parametrize(
    "tensor, cause",
    [([1.0], "not list"), (None, "NoneType"), (np.zeros(2, ">f4"), "byte order"), (np.zeros([1] * 9), "9 axes")],
)
def test_what_is_no_usable_tensor_is_named(tensor, cause):
    with pytest.raises(tw.CallError, match=f"'x'.*{cause}") as caught:
        describe(tensor, "x")
    assert isinstance(caught.value, ValueError) and isinstance(caught.value, TypeError)


def test_an_unknown_type_is_refused():
    for dtype in ("f31", [1], np.longdouble):
        with pytest.raises(ValueError, match="'dtype'"):
            empty_like(np.zeros(1), dtype)


def test_importing_loads_no_framework(run_python):
    run_python("import sys, tilewright; assert not {'numpy', 'torch'} & set(sys.modules)")


def test_pytorch_tensors(torch, torch_device):
    for dtype, name in (
        (torch.bfloat16, "bf16"),
        (torch.float8_e5m2, "e5m2"),
        (torch.bool, "bool"),
        (torch.cfloat, "cf32"),
    ):
        view = torch.empty(5, 8, dtype=dtype, device=torch_device)[1:].T
        assert describe(view)[:3] == (name, (8, 4), (1, 8)) and describe(view)[4] == view.data_ptr()
        assert (empty_like(view).dtype, empty_like(view).device) == (dtype, view.device)
    parameter = torch.nn.Parameter(torch.ones(3, device=torch_device))
    assert describe(parameter)[4] == parameter.data_ptr()
    assert not empty_like(parameter, torch.half).requires_grad


def test_a_lazy_conjugate_is_not_read_as_its_memory(torch):
    z = torch.ones(3, dtype=torch.cfloat)
    assert describe(z.conj())[4] != z.data_ptr()
    assert describe(z.conj().imag)[4] != z.imag.data_ptr()


def test_tensors_without_memory_are_refused(torch):
    for tensor in (torch.ones(2, device="meta"), torch.eye(2).to_sparse()):
        with pytest.raises(tw.CallError, match="'x'"):
            describe(tensor, "x")


def test_an_operator_without_a_backward_pass_says_so(torch):
    x = torch.ones(3, requires_grad=True)
    (y,) = _autograd.without_backward("twice", lambda: [2 * x], x)
    with pytest.raises(NotImplementedError, match="twice"):
        y.sum().backward()
