"""The operators under PyTorch's compiler, tracers and transforms."""

import io

import pytest
import tilewright as tw

# Each has the shapes of its inputs.
CALLS = {
    "map": (lambda x, y: tw.ops.map(("x * y + k", "tanh(x) * s"), x=x, y=y, k=x.shape[0], s=0.5), (4, 6), (6,)),
    "transposed map": (lambda x: tw.ops.map("x * x", x=x.mT), (4, 6)),
    "sum": (lambda x, y: tw.ops.reduce("mean", x, -1, expression="x * y", y=y), (4, 6), (6,)),
    "max": (lambda x: tw.ops.reduce("max", x, (0,), True), (4, 6)),
    "gemm": (lambda a, b, c: tw.ops.gemm(a, b, c, alpha=2, beta=0.5), (2, 4, 6), (6, 3), (3,)),
    "epilogue": (lambda a, b, bias: tw.ops.gemm(a, b, epilogue="tanh(acc + bias)", bias=bias), (4, 6), (6, 3), (3,)),
    "conv2d": (
        lambda x, w: tw.ops.conv2d(x, w, padding=1, stride=(1, 2), epilogue="2 * acc"),
        (2, 3, 5, 6),
        (4, 3, 3, 3),
    ),
    "softmax": (lambda x: tw.ops.log_softmax(x, 0, temperature=2.0), (4, 6)),
    "norm": (lambda x, w, b: tw.ops.layer_norm(x, w, b), (4, 6), (6,), (6,)),
    "cross_entropy": (lambda x: tw.ops.cross_entropy(x, tw.ops.reduce("argmin", x, 1)), (4, 6)),
    "attention": (
        lambda q, k, v, sinks, b: tw.ops.attention(
            q, k, v, window=(3, 0), sinks=sinks, score="score + b", inputs={"b": b}
        ),
        *((1, 2, 5, 16), (1, 1, 7, 16), (1, 1, 7, 16), (2,), (5, 7)),
    ),
}


@pytest.fixture(params=CALLS)
def case(request, torch, torch_device):
    function, *shapes = CALLS[request.param]
    torch.compiler.reset()
    return function, [torch.randn(shape, device=torch_device) for shape in shapes]


def loss_of(torch, function):
    return lambda *inputs: sum(each.sin().sum() for each in torch.utils._pytree.tree_leaves(function(*inputs)))


def gradients(torch, function, inputs):
    leaves = [each.clone().requires_grad_() for each in inputs]
    return torch.autograd.grad(loss_of(torch, function)(*leaves), leaves)


def as_module(torch, function):
    return type("Wrapper", (torch.nn.Module,), {"forward": lambda self, *inputs: function(*inputs)})()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::torch.jit.TracerWarning")
def test_a_graph_replays_the_call_and_its_gradients(torch, case):
    from torch.jit._trace import trace  # PyTorch 2.16 no longer exports it.

    function, inputs = case
    others = tuple(each + 1 for each in inputs)
    saved = io.BytesIO()
    torch.export.save(torch.export.export(as_module(torch, function), others), saved)
    graphs = [
        torch.compile(function, fullgraph=True, backend="aot_eager", dynamic=True),
        torch.export.load(saved).module(),
        torch.fx.experimental.proxy_tensor.make_fx(function)(*others),
    ]
    # Under this tracer a size is a tensor.
    if function is not CALLS["map"][0]:
        graphs.append(trace(function, others))
    for graph in graphs:
        torch.testing.assert_close(graph(*inputs), function(*inputs))
        torch.testing.assert_close(gradients(torch, graph, inputs), gradients(torch, function, inputs))


def test_transforms(torch, case):
    function, inputs = case
    every = tuple(range(len(inputs)))
    slopes = torch.func.grad(loss_of(torch, function), every)
    torch.testing.assert_close(slopes(*inputs), gradients(torch, function, inputs))
    for axes in ([-1] * len(inputs), [0] + [None] * (len(inputs) - 1)):
        samples = [[each + step * (axis is not None) for each, axis in zip(inputs, axes)] for step in (0, 0.5, -1)]
        batch = [each[0] if axis is None else torch.stack(each, axis) for each, axis in zip(zip(*samples), axes)]
        for each in (function, slopes):
            wanted = torch.utils._pytree.tree_map(lambda *parts: torch.stack(parts), *(each(*one) for one in samples))
            torch.testing.assert_close(torch.vmap(each, tuple(axes))(*batch), wanted, rtol=1e-4, atol=1e-4)


def test_meta_tensors_get_the_shapes_and_types(torch, case):
    function, inputs = case
    found, wanted = (
        torch.utils._pytree.tree_leaves(function(*(each.to(place, torch.bfloat16) for each in inputs)))
        for place in ("meta", inputs[0].device)
    )
    assert [(each.shape, each.dtype, each.stride()) for each in found] == [
        (each.shape, each.dtype, each.stride()) for each in wanted
    ]


def operators_called_by(torch, work):
    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), named=None):
            if operator.namespace == "tilewright":
                calls.append((operator, args))
            return operator(*args, **(named or {}))

    calls = []
    with Recorder():
        work()
    return calls


def test_opcheck(torch, case):
    function, inputs = case
    forward = operators_called_by(torch, lambda: function(*inputs))
    assert forward
    for operator, (tensors, *rest) in forward:
        is_level = "argmin" in rest[1]
        torch.library.opcheck(
            operator,
            ([each.clone().requires_grad_(each.is_floating_point() and not is_level) for each in tensors], *rest),
        )
    for operator, (tensors, *rest) in operators_called_by(torch, lambda: gradients(torch, function, inputs)):
        torch.library.opcheck(
            operator, ([each.detach() for each in tensors], *rest), test_utils=("test_schema", "test_faketensor")
        )


def writes(x, w):
    total, sums, noise = x.clone(), x.new_zeros(4, 1), x.new_empty(4, 3)
    tw.ops.map("x * x", x=total, out=total, accumulate=True)
    product = tw.ops.gemm(total, w, outputs=[("acc", sums, "sum")])
    tw.ops.softmax(product, out=product)
    halves = tw.ops.gemm([x, x[:2]], [w, w])
    return product, sums, tw.ops.copy(x.new_empty(4, 6), x[0]), tw.ops.fill(noise, "uniform,min:0,max:9", 3), halves


def test_writes_stay_in_the_graph(torch, torch_device):
    x, w = torch.randn(4, 6, device=torch_device), torch.randn(6, 3, device=torch_device)
    torch.testing.assert_close(torch.compile(writes, fullgraph=True)(x, w), writes(x, w))
    torch.testing.assert_close(torch.vmap(writes, (0, None))(torch.stack([x, -x]), w)[0][1], writes(-x, w)[0])
    for operator, args in operators_called_by(torch, lambda: writes(x, w)):
        torch.library.opcheck(operator, args)


def test_autocast_narrows_the_factors_of_products(torch, torch_device):
    x, w = torch.randn(4, 6, device=torch_device), torch.randn(6, 3, device=torch_device, requires_grad=True)
    with torch.autocast(torch_device, torch.bfloat16):
        ours, theirs = tw.ops.gemm(x, w), x @ w
        assert tw.ops.gemm(x.double(), w.double()).dtype == torch.float64
        assert tw.ops.softmax(ours).dtype == theirs.softmax(-1).dtype
        assert tw.ops.cross_entropy(ours, x.new_zeros(4, dtype=torch.int64)).dtype == torch.float32
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), w) for each in (ours, theirs)))


def test_a_graph_of_the_first_version_still_runs(torch):
    import tilewright.pytorch  # noqa: F401

    call = '[1,{"out":null,"x":{"$":"tensor"},"axis":-1,"temperature":1.0,"lengths":null}]'
    assert torch.ops.tilewright.softmax([torch.zeros(4)], [], call)[0].tolist() == [0.25] * 4
    with pytest.raises(tw.CallError, match="needs a later release"):
        torch.ops.tilewright.softmax([torch.zeros(4)], [], call.replace("[1,", "[2,"))


def test_a_compiled_model_trains_in_shards(torch, run_python):
    source = """
        import copy, tilewright as tw, torch
        from torch.distributed.fsdp import fully_shard

        class Layer(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.weight, self.gain = torch.nn.Parameter(torch.randn(8, 8) / 3), torch.nn.Parameter(torch.ones(8))

            def forward(self, x):
                return x + tw.ops.gemm(tw.ops.rms_norm(x, self.gain), self.weight, epilogue="silu(acc)")

        def train(model, x):
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for _ in range(3):
                optimizer.zero_grad()
                model(x).square().mean().backward()
                optimizer.step()

        torch.distributed.init_process_group("gloo")
        torch.manual_seed(0)
        whole, x = torch.nn.Sequential(Layer(), Layer()), torch.randn(2, 5, 8)
        shards, mesh = copy.deepcopy(whole), torch.distributed.init_device_mesh("cpu", (2,))
        for layer in shards:
            layer.forward = torch.compile(layer.forward, fullgraph=True)
            fully_shard(layer, mesh=mesh)
        train(fully_shard(shards, mesh=mesh), x[torch.distributed.get_rank()])
        train(whole, x)
        for ours, wanted in zip(shards.parameters(), whole.parameters(), strict=True):
            torch.testing.assert_close(ours.full_tensor(), wanted)
        torch.distributed.destroy_process_group()
    """
    # The host's own name may not resolve.
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    run_python(source, launcher=torchrun, env={"GLOO_SOCKET_IFNAME": "lo"})
