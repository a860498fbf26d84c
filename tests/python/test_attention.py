"""Attention's options, alone and mixed, against the definition in f64."""

import itertools
import math

import numpy as np
import pytest
import tilewright as tw

# The weights and the results are each rounded once to the type.
TOLERANCES = {"float32": 2e-5, "float16": 2.0**-9, "bfloat16": 2.0**-6}


@pytest.fixture(params=["interp", "cpu", "sim:sm_80", "sim:sm_90", "cuda"])
def device(request, torch, monkeypatch):
    if request.param != "cuda":
        monkeypatch.setenv("TILEWRIGHT_DEVICE", request.param)
    elif not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return "cuda" if request.param == "cuda" else "cpu"


def on(*devices):
    """The CPU's kernels take a second each to compile, so most cases leave it to the interpreter."""
    return pytest.mark.parametrize("device", [*devices, "cuda"], indirect=True)


def spans(starts, tokens):
    ends = np.maximum.accumulate(starts.cpu().numpy().clip(0, tokens)).tolist()
    return [slice(*pair) for pair in itertools.pairwise(ends)]


def exact(torch, q, k, v, *, inputs=None, kept=None, **options):
    """The result and the log-sum-exp. `kept` is what dropout multiplies the weights by."""
    get = options.get
    packs_queries, packs_keys = "query_starts" in options, "key_starts" in options
    q, k, v = (x.transpose(0, 1)[None] if x.ndim == 3 else x for x in (q, k, v))
    if "page_table" in options:
        k, v = (x[options["page_table"].clamp(0, len(x) - 1).long()].transpose(1, 2).flatten(2, 3) for x in (k, v))
    k, v = (x * torch.as_tensor(get(name, 1.0)).reshape(-1, 1, 1) for x, name in ((k, "k_scale"), (v, "v_scale")))
    heads = q.shape[1]
    k, v = (x.repeat_interleave(heads // x.shape[1], 1) for x in (k, v))
    all_rows = spans(options["query_starts"], q.shape[2]) if packs_queries else [slice(None)] * len(q)
    all_columns = spans(options["key_starts"], k.shape[2]) if packs_keys else [slice(0, k.shape[2])] * len(k)
    sinks = get("sinks", q.new_full((heads,), -math.inf))
    o, lse = q.new_zeros(*q.shape[:3], v.shape[3]), sinks[:, None].expand(q.shape[:3]).clone()
    for batch, (rows, columns) in enumerate(zip(all_rows, all_columns, strict=True)):
        if "lengths" in options:
            columns = slice(columns.start, min(columns.stop, columns.start + max(int(options["lengths"][batch]), 0)))
        own = (0 if packs_queries else batch, slice(None), rows)
        keys, values = (x[0 if packs_keys else batch, :, columns] for x in (k, v))
        score = q[own] @ keys.mT * get("scale", q.shape[3] ** -0.5)
        query, key = torch.arange(keys.shape[1] - score.shape[1], keys.shape[1])[:, None], torch.arange(keys.shape[1])
        names = {"batch": batch, "head": torch.arange(heads)[:, None, None], "query": query, "key": key}
        whole = (len(all_rows), heads, q.shape[2], k.shape[2])
        for name, value in (inputs or {}).items():
            names[name] = value.expand(whole)[batch, :, rows, columns] if torch.is_tensor(value) else value
        if "softcap" in options:
            score = options["softcap"] * (score / options["softcap"]).tanh()
        # The tests' expressions mean the same in Python.
        score = eval(get("score", "score"), {"score": score, "sin": torch.sin, **names})
        left, right = (math.inf if side is None else side for side in get("window", (None, None)))
        is_seen = (key >= query - left) & (key <= query + (0 if get("causal") else right))
        score = score.masked_fill(~(is_seen & eval(get("mask", "True"), names)), -math.inf)
        logits = torch.cat([score, sinks[:, None, None].expand(heads, score.shape[1], 1)], 2)
        is_empty = logits.isneginf().all(2, keepdim=True)
        logits = logits.masked_fill(is_empty, 0)
        weights = logits.softmax(2)[..., :-1] * ~is_empty
        o[own] = (weights if kept is None else weights * kept[batch]) @ values
        lse[own] = logits.logsumexp(2).masked_fill(is_empty[..., 0], -math.inf)
    return (o[0].transpose(0, 1), lse[0].T) if packs_queries else (o, lse)


def assert_near(torch, got, want, name):
    size = want.detach().nan_to_num(neginf=0).abs().max().item() if want.numel() else 0
    torch.testing.assert_close(got.cpu().double(), want, rtol=0, atol=TOLERANCES[name] * max(size, 1e-3))


def check(torch, device, q, k, v, *, backward=True, kept=None, learned=(), **options):
    """`learned` names the inputs that get gradients."""

    def copies(move):
        def moved(group):
            return {name: move(x) if torch.is_tensor(x) else x for name, x in group.items()}

        call = moved({"q": q, "k": k, "v": v, **options}) | {"inputs": moved(options.get("inputs", {}))}
        leaves = [call[name] for name in ("q", "k", "v", "sinks") if name in call]
        return call, [x.requires_grad_(backward) for x in (*leaves, *(call["inputs"][name] for name in learned))]

    ours, our_leaves = copies(lambda x: x.detach().to(device))
    theirs, their_leaves = copies(lambda x: x.detach().double() if x.is_floating_point() else x)
    name = str(q.dtype).removeprefix("torch.")
    got, want = tw.ops.attention(**ours, return_lse=True), exact(torch, **theirs, kept=kept)
    assert_near(torch, got[0], want[0], name)
    assert_near(torch, got[1], want[1], "float32" if name == "float32" else "float16")
    if not backward:
        return
    slopes = torch.randn(got[0].shape).to(q.dtype), torch.randn(got[1].shape)
    found = torch.autograd.grad(got, our_leaves, [slope.to(device) for slope in slopes])
    for mine, wanted in zip(found, torch.autograd.grad(want, their_leaves, [x.double() for x in slopes]), strict=True):
        assert_near(torch, mine, wanted, max(name, str(mine.dtype).removeprefix("torch."), key=TOLERANCES.get))


def dense(torch, queries, keys, *, batch=1, heads=2, key_heads=1, features=32, dtype="float16"):
    shapes = (batch, heads, queries, features), *[(batch, key_heads, keys, features)] * 2
    return [torch.randn(shape).to(getattr(torch, dtype)) for shape in shapes]


def packed(torch, queries, keys, **sizes):
    return [x[0].transpose(0, 1).contiguous() for x in dense(torch, queries, keys, **sizes)]


def integers(torch, *values):
    return torch.tensor(values, dtype=torch.int32)


@on("interp", "sim:sm_90")
def test_a_window_a_cap_and_sinks(torch, device):
    options = {"window": (140, 20), "softcap": 2.0, "sinks": torch.tensor([3.0, -math.inf])}
    check(torch, device, *dense(torch, 290, 420, features=128), **options)
    # The first queries see nothing.
    check(torch, device, *dense(torch, 290, 200, features=128), **options)


@on("interp", "sim:sm_80", "sim:sm_90")
@pytest.mark.parametrize(
    ("room", "options"),
    [(1.5e6, {"causal": True}), (4e6, {"window": (100, 30), "softcap": 3.0, "lengths": [333, 170, 0]})],
    ids=["some heads", "some batches"],
)
def test_the_backward_pass_may_keep_the_scores_gradients(torch, device, room, options):
    options = {name: integers(torch, *each) if name == "lengths" else each for name, each in options.items()}
    tensors = dense(torch, 270, 333, batch=3 if "lengths" in options else 1, heads=6, key_heads=3)
    check(torch, device, *tensors, score_buffer_bytes=int(room), **options)


@on("interp", "cpu", "sim:sm_90")
def test_expressions(torch, device):
    document = torch.arange(400, dtype=torch.int32) // 170
    inputs = {"slope": torch.rand(2, 1, 1) / 8, "mine": document[:, None], "theirs": document, "ripple": 0.5}
    score, mask = "score + ripple * sin(score) + slope * (key - query)", "(key <= query) & (mine == theirs)"
    check(torch, device, *dense(torch, 400, 400), score=score, mask=mask, inputs=inputs)


@on("interp")
def test_a_bias_may_hide_keys_and_whole_rows(torch, device):
    bias = torch.randn(2, 1, 20, 70).masked_fill(torch.rand(2, 1, 20, 70) < 0.3, -math.inf)
    bias[1, 0, 3] = -math.inf
    check(
        torch,
        device,
        *dense(torch, 20, 70, batch=2, dtype="float32"),
        score="score + bias",
        inputs={"bias": bias},
        learned=["bias"],
    )


@on("interp", "sim:sm_90")
def test_the_inputs_of_a_score_have_gradients(torch, device):
    """The first head's scores are too large for their logarithm."""
    inputs = {"gain": torch.rand(2, 1, 1), "bias": torch.randn(140, 200), "offset": torch.tensor([[[600.0]], [[0.0]]])}
    options = {"score": "score * gain + bias * (query - key) / 64 + offset", "window": (50, 9), "softcap": 4.0}
    options |= {"inputs": inputs, "learned": ["gain", "bias"], "lengths": integers(torch, 200, 150)}
    check(torch, device, *dense(torch, 140, 200, batch=2), **options)


@on("interp", "cpu", "sim:sm_90")
def test_tiles_that_are_hidden_are_not_read(torch, device):
    q, k, v = (x.to(device) for x in dense(torch, 256, 768, heads=1))
    want = tw.ops.attention(q, k[:, :, 512:], v[:, :, 512:])
    v[:, :, :512] = math.nan
    assert_near(torch, tw.ops.attention(q, k, v, mask="key >= 512"), want.cpu().double(), "float16")
    assert tw.ops.attention(q, k, v, window=(0, 0)).equal(v[:, :, 512:])


@on("interp", "sim:sm_90")
def test_scores_too_large_for_their_logarithm(torch, device):
    """Small integers have exact scores, beside which the offset loses nothing."""
    q, k, v = packed(torch, 50, 90, dtype="float32")
    starts = {"query_starts": integers(torch, 0, 20, 50), "key_starts": integers(torch, 0, 55, 90)}
    options = {"score": "score + 256 * batch", "mask": "key % 5 != head", "window": (30, 4), "scale": 0.125}
    check(torch, device, q.round(), k.round(), v, sinks=torch.tensor([257.0, 1.0]), **starts, **options)


@on("interp", "cpu", "sim:sm_80", "sim:sm_90")
def test_packed_sequences(torch, device):
    """One is empty, one has no queries, one has no keys, and some tokens are no one's."""
    query_starts = integers(torch, 3, 170, 170, 170, 171, 176, 306)
    key_starts = integers(torch, 2, 170, 170, 179, 330, 330, 470)
    tensors = packed(torch, 310, 475, heads=4, key_heads=2, features=64)
    check(torch, device, *tensors, causal=True, query_starts=query_starts, key_starts=key_starts)


@on("interp", "sim:sm_90")
def test_a_nan_stays_in_its_sequence(torch, device):
    starts = integers(torch, 0, 70, 79, 200).to(device)
    clean = [
        x.to(device) for x in (*packed(torch, 200, 200, heads=4, key_heads=2, features=64), torch.randn(200, 4, 64))
    ]
    results = []
    for poison in (0.0, math.nan):
        *leaves, slope = (x.index_fill(0, torch.arange(70, 79, device=device), poison).half() for x in clean)
        leaves = [x.requires_grad_() for x in leaves]
        o = tw.ops.attention(*leaves, causal=True, query_starts=starts, key_starts=starts)
        results.append([torch.cat([x[:70], x[79:]]) for x in (o, *torch.autograd.grad(o, leaves, slope))])
    assert all(first.equal(second) for first, second in zip(*results, strict=True))


@on("interp")
def test_many_sequences_and_starts_that_are_clamped(torch, device):
    starts = torch.randint(0, 3, (300,)).cumsum(0).int()
    tensors = packed(torch, int(starts[-1]), int(starts[-1]), heads=1, features=4, dtype="float32")
    starts[[0, 127, 128, 200, 280]] = integers(torch, -5, 0, 3, 1, 2**31 - 1)
    check(torch, device, *tensors, query_starts=starts, key_starts=starts, backward=False)


@on("interp", "sim:sm_90")
@pytest.mark.parametrize("queries", [[1, 150, 1], [1, 1, 1]])
def test_prefill_and_decode_over_pages(torch, device, queries):
    q = packed(torch, sum(queries), 1, heads=4)[0]
    _, k, v = dense(torch, 1, 16, batch=40)
    options = {"page_table": torch.randint(-2, 42, (3, 90)).int(), "lengths": integers(torch, 1400, 190, 0)}
    options |= {"query_starts": integers(torch, 0, *itertools.accumulate(queries)), "sinks": torch.randn(4).half()}
    check(torch, device, q, k, v, causal=True, backward=False, **options)


@on("interp", "cpu", "sim:sm_90")
def test_few_queries_split_their_keys_under_any_option(torch, device):
    options = {"mask": "(key > 1700) & (head != 1)", "softcap": 5.0, "sinks": torch.tensor([1.0, 2.0, -math.inf])}
    check(torch, device, *dense(torch, 2, 3000, heads=3), backward=False, **options)


@on("interp")
def test_a_lone_query(torch, device):
    options = {"mask": "key % 3 != head", "score": "score * 2", "sinks": torch.ones(1), "window": (40, None)}
    check(torch, device, *dense(torch, 1, 90, heads=1), **options)


@on("interp", "cpu", "sim:sm_80", "sim:sm_90")
@pytest.mark.parametrize(("queries", "name"), [(1, "float8_e4m3fn"), (130, "float8_e5m2")])
def test_fp8_keys_and_values(torch, device, queries, name):
    """The queries are far beyond the range of f16."""
    q, k, v = dense(torch, queries, 200, heads=4, key_heads=2, features=64, dtype="bfloat16")
    per_head = torch.tensor([0.5, -1.5])
    scales = (
        {"k_scale": per_head * 2.0**-40, "v_scale": 3.0} if queries == 1 else {"k_scale": 2.0**-40, "v_scale": per_head}
    )
    check(torch, device, q * 2.0**40, *(x.to(getattr(torch, name)) for x in (k, v)), backward=False, **scales)


@on("interp", "sim:sm_90")
def test_f32_queries_with_narrow_keys(torch, device):
    q, k, v = dense(torch, 20, 50, dtype="float32")
    check(torch, device, q, k.bfloat16(), v.bfloat16(), causal=True)


@on("interp", "cpu", "sim:sm_80", "sim:sm_90")
@pytest.mark.parametrize("heads", [16, 40])
def test_latent_attention(torch, device, heads):
    q, k, _ = (x.to(device) for x in dense(torch, 1, 130, heads=heads, features=576, dtype="bfloat16"))
    wide = k.cpu().double()
    want = exact(torch, q.cpu().double(), wide, wide[..., :512])[0]
    assert_near(torch, tw.ops.attention(q, k, k[..., :512]), want, "bfloat16")


@on("interp", "sim:sm_90")
def test_the_gradients_of_wide_keys(torch, device):
    q, k, v = dense(torch, 10, 20, features=560)
    check(torch, device, q, k, v[..., :300], causal=True)


def kept_by_dropout(torch, device, batch, heads, queries, keys, **options):
    """Equal weights and an identity for the values show them."""
    zeros = torch.zeros(batch, heads, max(queries, keys), 1, device=device)
    identity = torch.eye(keys, device=device).expand(batch, heads, keys, keys)
    return tw.ops.attention(zeros[:, :, :queries], zeros[:, :, :keys], identity, **options).cpu().double() * keys


@on("interp", "sim:sm_90")
def test_dropout_keeps_the_same_weights_in_both_passes(torch, device):
    kept = kept_by_dropout(torch, device, 2, 2, 70, 128, dropout=0.25, seed=7)
    check(torch, device, *dense(torch, 70, 128, batch=2), kept=kept, causal=True, dropout=0.25, seed=torch.tensor([7]))


@on("interp")
def test_dropout_is_even_and_independent(torch, device):
    kept = torch.stack([kept_by_dropout(torch, device, 2, 2, 128, 128, dropout=0.25, seed=seed) for seed in (1, 2)])
    torch.testing.assert_close(kept.unique(), torch.tensor([0, 4 / 3]).double())
    noise = (kept - 1) * math.sqrt(3)
    five_deviations = 5 / math.sqrt(noise.numel() / 2)
    assert noise.mean().abs() < five_deviations
    assert all((noise * noise.roll(1, axis)).mean().abs() < five_deviations for axis in range(5))


def random_call(torch, rng):
    def draw(low, high):
        return int(rng.integers(low, high + 1))

    batch, key_heads, queries, keys = draw(1, 3), draw(1, 2), draw(1, 200), draw(1, 300)
    heads = key_heads * draw(1, 2)
    sizes = {"features": int(rng.choice([24, 64, 128])), "dtype": rng.choice(list(TOLERANCES))}
    tensors = dense(torch, queries, keys, batch=batch, heads=heads, key_heads=key_heads, **sizes)
    choices = {
        "causal": True,
        "window": [(draw(0, 150), None), (None, draw(0, 50)), (draw(0, 90), draw(0, 90))][draw(0, 2)],
        "softcap": float(draw(1, 30)),
        "sinks": torch.randn(heads),
        "lengths": torch.randint(-5, keys + 40, (batch,)).int(),
        "score": ["score * 0.5 + bias", "score - (query - key) * 0.01 * head"][draw(0, 1)],
        "mask": ["bias > -1", "(key + batch * 50) % 256 < 100 + head", "key != query"][draw(0, 2)],
        "query_starts": torch.randint(0, queries + 1, (batch + 1,)).sort()[0].int(),
        "key_starts": torch.randint(0, keys + 1, (batch + 1,)).sort()[0].int(),
    }
    options = {name: value for name, value in choices.items() if rng.random() < 0.5}
    for index, name in enumerate(("query_starts", "key_starts", "key_starts")):
        tensors[index] = tensors[index][0].transpose(0, 1) if name in options else tensors[index]
    if "score" in options or "mask" in options:
        options["inputs"] = {"bias": torch.randn([(1, size)[draw(0, 1)] for size in (batch, heads, queries, keys)])}
    return tensors, options


@pytest.mark.parametrize(
    ("device", "seed"),
    [
        (name, seed)
        for name, seeds in (("interp", 8), ("sim:sm_80", 1), ("sim:sm_90", 3), ("cuda", 24))
        for seed in range(seeds)
    ],
    indirect=["device"],
)
def test_random_mixtures(torch, device, seed):
    tensors, options = random_call(torch, np.random.default_rng(seed))
    check(torch, device, *tensors, **options)


@on("interp")
def test_no_gradient_is_dropped(torch, device):
    q, k, v = (x.to(device).requires_grad_() for x in packed(torch, 4, 4))
    bias, starts = torch.zeros(4, device=device, requires_grad=True), integers(torch, 0, 4).to(device)
    for options, words in (
        ({"score": "score + bias", "inputs": {"bias": bias}}, "the input 'bias'"),
        ({"score": "digamma(score)"}, "calls 'digamma'"),
        ({"v_scale": 2.0}, "'v_scale'"),
    ):
        with pytest.raises(NotImplementedError, match=words):
            tw.ops.attention(q, k, v, query_starts=starts, key_starts=starts, **options).sum().backward()


STARTS = np.array([0, 8], "i4")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": 3}, "'window' must be"),
        ({"window": (-1, None)}, "a side of 'window' is -1"),
        ({"softcap": 0}, "'softcap' is 0"),
        ({"sinks": np.zeros(3, "f4")}, "'sinks' has the shape"),
        ({"sinks": np.zeros(4, "i4")}, "'sinks' has the type i32"),
        ({"mask": "key * 0.5"}, "'mask' gives f32"),
        ({"score": "score + b", "inputs": {"b": np.zeros(7, "f4")}}, "'b' has the shape"),
        ({"score": "score", "inputs": {"key": 1}}, "an input is called 'key'"),
        ({"inputs": {"b": 1}}, "'b' is an input, but there is no 'score' or 'mask'"),
        ({"inputs": [1]}, "'inputs' must be a dict"),
        ({"query_starts": STARTS}, "'q' has the shape .* with 'query_starts'"),
        ({"key_starts": STARTS}, "'k' has the shape .* with 'key_starts'"),
        ({"k_scale": np.ones(3, "f4")}, "'k_scale' has the shape"),
        ({"v_scale": math.inf}, "'v_scale' is inf"),
        ({"dropout": 1.0, "seed": 1}, "'dropout' is 1"),
        ({"dropout": 0.5}, "needs a 'seed'"),
        ({"dropout": 0.5, "seed": 0.5}, "'seed' is 0.5"),
        ({"dropout": 0.5, "seed": np.zeros(2, "i8")}, "'seed' has the shape"),
    ],
)
def test_mistakes_name_the_option(options, words):
    x = np.zeros((1, 4, 8, 16), "f4")
    with pytest.raises(ValueError, match=words):
        tw.ops.attention(x, x, x, **options)


def test_mistakes_in_packed_calls_and_expressions():
    x = np.zeros((8, 4, 16), "f4")
    with pytest.raises(ValueError, match="'key_starts' has the shape"):
        tw.ops.attention(x, x, x, query_starts=STARTS, key_starts=np.zeros(3, "i4"))
    with pytest.raises(ValueError, match="'query_starts' has the type i64"):
        tw.ops.attention(x, x, x, query_starts=STARTS.astype("i8"), key_starts=STARTS)
    with pytest.raises(ValueError, match="'key_starts' does not go with a 'page_table'"):
        tw.ops.attention(x, x, x, query_starts=STARTS, key_starts=STARTS, page_table=STARTS[None])
    with pytest.raises(tw.KernelError, match="there is no input 'score'"):
        tw.ops.attention(x[None], x[None], x[None], mask="score > 0")
