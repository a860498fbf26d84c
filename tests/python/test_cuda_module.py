import numpy as np
import pytest
import tilewright as tw

SOURCE = """
template <class T> __global__ void axpy(T* y, const T* x, T alpha, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += alpha * x[i];
}
"""


@pytest.fixture(scope="module")
def axpy():
    try:
        return tw.CudaModule(SOURCE, exports=["axpy<float>"]).kernel("axpy<float>")
    except tw.BackendError as error:
        pytest.skip(str(error))


def test_arguments_are_checked(axpy):
    assert axpy.parameters == ("float*", "float const*", "float", "int")
    x = np.zeros(4, "f4")
    for args, message in (
        ((x, x.astype("f8"), 2, 4), "'#2' of axpy<float>"),
        ((np.broadcast_to(x, (2, 4)), x, 2, 4), "'#1' is read-only"),
        ((x, x, 2, 0.5), "'#4' of axpy<float>"),
        ((x, x, 2, 4), "only on a CUDA GPU"),
    ):
        with pytest.raises(tw.CallError, match=message):
            axpy(*args, grid=1, block=(4, 1))


def test_it_runs_on_pytorchs_stream(axpy, torch):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.arange(1000.0, device="cuda")
        y = torch.ones_like(x)
        axpy(y, x, 2, 1000, grid=4, block=256)
        assert torch.equal(y, 2 * x + 1)
