"""`@tw.autotune`, on the CPU, where candidates are really timed."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tilewright as tw
import tilewright.language as tl

BLOCKS = [tw.Config({"BLOCK": 16}), tw.Config({"BLOCK": 64}, num_warps=2)]


@pytest.fixture(autouse=True)
def results_file(tmp_path):
    """Each test tunes anew."""
    old = tw.tuning.configure(file=tmp_path / "résults 1.json")
    yield tmp_path / "résults 1.json"
    tw.tuning.configure(**old)


@tw.jit
def increment(x, total, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, mask=i < n) + 1, mask=i < n)
    tl.atomic_add(total, tl.sum((i < n).to(tl.int32)))


def run(kernel, n=100, total=0, **named):
    x, counted = np.zeros(n, "f4"), np.full(1, total, "i4")
    kernel[lambda meta: (tw.cdiv(n, meta["BLOCK"]),)](x, counted, n, **named)
    return x, counted[0]


def test_the_first_call_of_an_in_place_kernel_is_right():
    tuned = tw.autotune(BLOCKS, key=["n"])(increment)
    x, total = run(tuned, total=5)
    assert (x == 1).all() and total == 105
    assert tuned.cache == {(100, "float32", "int32"): tuned.best_config}
    assert all(0 < times[0] < float("inf") for times in tuned.configs_timings.values())


def test_without_saving_the_candidates_show():
    tw.tuning.configure(save_buffers=False)
    x, total = run(tw.autotune(BLOCKS, key=["n"], restore_value=["total"])(increment))
    assert (x > 1).all() and total == 100


def test_results_are_remembered_in_the_file(results_file):
    timed = []
    for _ in range(2):
        timed.append([])
        hook = lambda named, reset_only=False: reset_only or timed[-1].append(named["BLOCK"])
        run(tw.autotune(BLOCKS, key=["n"], pre_hook=hook)(increment))
    assert set(timed[0]) == {16, 64} and timed[1] == []
    assert "increment" in json.dumps(json.loads(results_file.read_text()))


def test_the_fastest_wins_and_a_misfit_is_skipped():
    @tw.autotune([tw.Config({"STEPS": steps}) for steps in (-1, 3_000_000, 1)], key=[])
    @tw.jit
    def spin(x, STEPS: tl.constexpr):
        tl.static_assert(STEPS > 0)
        value = tl.load(x)
        for _ in range(STEPS):
            value = value * 0.5 + 1
        tl.store(x, value)

    spin[(1,)](np.zeros(1, "f4"))
    assert spin.best_config.kwargs == {"STEPS": 1}


def test_with_tuning_off_the_first_is_taken():
    tw.tuning.configure(enabled=False)
    tuned = tw.autotune(BLOCKS[::-1], key=["n"], post_hook=lambda *args, **named: pytest.fail("timed"))(increment)
    assert run(tuned)[1] == 100 and tuned.best_config is BLOCKS[1]


def test_reset_to_zero_and_hooks_of_configurations():
    assert run(tw.autotune(BLOCKS, key=["n"], reset_to_zero=["total"])(increment), total=5)[1] == 100
    configs = [tw.Config(each.kwargs, pre_hook=lambda named: named["total"].fill(named["BLOCK"])) for each in BLOCKS]
    tuned = tw.autotune(configs, key=["n"])(increment)
    for _ in range(2):
        assert run(tuned)[1] == 100 + tuned.best_config.kwargs["BLOCK"]


def test_pruning():
    def fitting(configs, positional, **named):
        return [each for each in configs if each.kwargs["BLOCK"] <= positional["n"]]

    early = tw.autotune(BLOCKS, key=["n"], prune_configs_by={"early_config_prune": fitting})(increment)
    run(early, n=20)
    assert list(early.configs_timings) == BLOCKS[:1]
    with pytest.raises(ValueError, match="no configuration"):
        run(early, n=3)
    model = {"perf_model": lambda BLOCK, **others: -BLOCK, "top_k": 1}
    modelled = tw.autotune(BLOCKS, key=["n"], prune_configs_by=model)(increment)
    run(modelled)
    assert list(modelled.configs_timings) == BLOCKS[1:]


def test_heuristics_inside_see_the_configuration():
    inner = tw.heuristics({"BLOCK": lambda args: 16 * args["num_warps"]})(increment)
    tuned = tw.autotune([tw.Config({}, num_warps=1), tw.Config({})], key=["n"])(inner)
    assert run(tuned)[1] == 100 and tuned.base_fn is increment.fn


def test_a_subclass_can_fill_the_cache():
    class Preset(tw.Autotuner):
        def run(self, *args, **named):
            self.cache[args[2], "float32", "int32"] = tw.Config({"BLOCK": 32})
            return super().run(*args, **named)

    tuned = Preset(increment, increment.arg_names, BLOCKS, ["n"], None, None)
    assert run(tuned)[1] == 100 and tuned.best_config.kwargs == {"BLOCK": 32}


def test_a_subclass_can_time_a_configuration():
    tuned, x = tw.autotune(BLOCKS, key=[])(increment), np.zeros(16, "f4")
    good, bad = (
        tuned._bench(x, np.zeros(1, "i4"), 16, config=each, grid=(1,)) for each in (BLOCKS[0], tw.Config({"BLOCK": -1}))
    )
    assert 0 < good[0] < bad[0] == float("inf") and not x.any()


def test_a_replaced_run_is_called_by_warm_launches_too(monkeypatch):
    tuned, seen = tw.autotune(BLOCKS, key=["n"])(increment), []
    run(tuned)
    own = increment.run
    monkeypatch.setattr(increment, "run", lambda *args, **named: seen.append(named) or own(*args, **named))
    assert run(tuned)[1] == run(tuned, num_warps=1)[1] == 100
    assert [named["num_warps"] for named in seen] == [tuned.best_config.num_warps, 1]


def test_an_empty_launch_decides_nothing():
    tuned = tw.autotune(BLOCKS, key=[])(increment)
    run(tuned, n=0)
    assert not tuned.cache


def test_an_argument_cannot_be_both_given_and_tuned():
    with pytest.raises(ValueError, match="'BLOCK'"):
        run(tw.autotune(BLOCKS[:1], key=[])(increment), BLOCK=8)


def test_an_interrupted_tuning_leaves_the_buffers_alone():
    def interrupt(named, exception):
        raise KeyboardInterrupt

    x = np.zeros(16, "f4")
    with pytest.raises(KeyboardInterrupt):
        tw.autotune(BLOCKS, key=[], post_hook=interrupt)(increment)[(1,)](x, np.zeros(1, "i4"), 16)
    assert not x.any()


def test_a_hook_may_set_the_block_of_a_descriptor():
    def set_block(named):
        named["x"].block_shape = [named["BLOCK"]]

    @tw.autotune([tw.Config(each.kwargs, pre_hook=set_block) for each in BLOCKS], key=[])
    @tw.jit
    def double(x, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK
        x.store([at], 2 * x.load([at]) + tl.zeros([BLOCK], tl.float32))

    x = np.ones(100, "f4")
    double[lambda meta: (tw.cdiv(100, meta["BLOCK"]),)](tw.TensorDescriptor.from_tensor(x, [1]))
    assert (x == 2).all()


def test_out_of_resources(monkeypatch):
    @tw.jit
    def product(x, SIDE: tl.constexpr, DEPTH: tl.constexpr):
        i, k = tl.arange(0, SIDE), tl.arange(0, DEPTH)
        a = tl.load(x + i[:, None] * DEPTH + k)
        b = tl.load(x + k[:, None] * SIDE + i)
        tl.store(x + i[:, None] * SIDE + i, tl.dot(a, b))

    monkeypatch.setenv("TILEWRIGHT_DEVICE", "sim:sm_80")
    x = np.zeros(1 << 17, "f2")
    with pytest.raises(tw.OutOfResources) as caught:
        product[(1,)](x, 64, 2048)
    assert caught.value.name == "shared memory" and caught.value.required > caught.value.limit
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    tuned = tw.autotune([tw.Config({"DEPTH": 2048}), tw.Config({"DEPTH": 16})], key=[])(product)
    tuned[(1,)](x, 64)
    assert tuned.best_config.kwargs == {"DEPTH": 16}
    tuned.cache["float16",] = tuned.configs[0]
    tuned[(1,)](x, 64)
    assert tuned.cache == {("float16",): tuned.configs[1]}


def test_long_tuning_shows_progress(capsys):
    for seconds, is_done in ((3, False), (11, False), (12, False), (13, True)):
        tw.tuning._show_progress("slow", "n=1", 0.5, seconds, is_done)
    assert capsys.readouterr().err == "tuning slow (n=1): 50%, 11 s\n"


def test_pytorch_buffers_are_restored(torch, torch_device):
    x, total = torch.zeros(1000, device=torch_device), torch.ones(1, dtype=torch.int32, device=torch_device)
    tuned = tw.autotune(BLOCKS, key=["n"], reset_to_zero=["total"])(increment)
    tuned[lambda meta: (tw.cdiv(1000, meta["BLOCK"]),)](x, total, 1000)
    assert (x == 1).all() and total.item() == 1000


@tw.jit
def grouped_product(table, n, BLOCK: tl.constexpr):
    a, b, c = (tl.load(table + 3 * tl.program_id(2) + k).to(tl.pointer_type(tl.float16)) for k in range(3))
    rows, columns = (tl.program_id(axis) * BLOCK + tl.arange(0, BLOCK) for axis in range(2))
    places = c + rows[:, None] * n + columns[None, :]
    total = tl.load(places).to(tl.float32)
    for start in range(0, n, 16):
        k = start + tl.arange(0, 16)
        total += tl.dot(tl.load(a + rows[:, None] * n + k[None, :]), tl.load(b + k[:, None] * n + columns[None, :]))
    tl.store(places, total.to(tl.float16))


@pytest.mark.filterwarnings("error")
def test_a_kernel_that_adds_to_buffers_from_a_table_is_tuned(torch, torch_device):
    groups = [[torch.randint(-2, 3, (128, 128), device=torch_device).half() for _ in "abc"] for _ in range(2)]
    want = [a.float() @ b.float() + c for a, b, c in groups]
    table = torch.tensor([x.data_ptr() for group in groups for x in group], device=torch_device)
    tuned = tw.autotune(BLOCKS, key=["n"])(grouped_product)
    tuned[lambda meta: (128 // meta["BLOCK"], 128 // meta["BLOCK"], 2)](table, 128)
    assert all(torch.equal(c.float(), expected) for (_, _, c), expected in zip(groups, want))
    assert all(0 < times[0] < float("inf") for times in tuned.configs_timings.values())


@pytest.mark.parametrize("option", ["key", "reset_to_zero", "restore_value"])
@pytest.mark.parametrize("configs", [BLOCKS, BLOCKS[:1]])
def test_a_name_that_is_no_parameter_is_reported_once(option, configs):
    def launch_twice():
        tuned = tw.autotune(configs, **{"key": ["n"], option: ["lenght"]})(increment)
        assert run(tuned)[1] == 100 and run(tuned, n=5)[1] == 5

    with pytest.warns(tw.TilewrightWarning, match=f"'{option}' has 'lenght'.* of increment") as seen:
        launch_twice()
    assert [each.filename for each in seen] == [__file__]


def test_each_thread_prunes_for_its_own_arguments():
    modelled = []

    def prune(configs, positional, **named):
        if positional["n"] == 64:
            with ThreadPoolExecutor(1) as pool:
                assert pool.submit(run, tuned, 128).result()[1] == 128
        return configs

    pruning = {"early_config_prune": prune, "perf_model": lambda n, **others: modelled.append(n) or 0, "top_k": 2}
    tuned = tw.autotune(BLOCKS, key=["n"], prune_configs_by=pruning)(increment)
    assert run(tuned, 64)[1] == 64 and modelled == [128, 128, 64, 64]


def test_a_losing_configurations_hook_leaves_no_trace():
    slow = tw.Config({"STEPS": 3_000_000}, pre_hook=lambda named: (named["y"].fill(0), named["other"].fill(0)))

    @tw.autotune([slow, tw.Config({"STEPS": 1})], key=[])
    @tw.jit
    def count(y, other, STEPS: tl.constexpr):
        for _ in range(STEPS):
            tl.atomic_add(y, 1)

    y, other = np.full((2, 1), 5, "i4")
    count[(1,)](y, other)
    assert (y, other) == (6, 5)


def test_a_warm_up_leaves_data_alone_and_the_first_launch_resets():
    clear = lambda named, reset_only=False: named["total"].fill(0)
    hooked = [tw.Config(each.kwargs, pre_hook=clear) for each in BLOCKS]
    # The later rounds find a result that is remembered.
    for configs, options in ((BLOCKS, {"reset_to_zero": ["total"]}), (BLOCKS, {"pre_hook": clear}), (hooked, {})) * 2:
        tuned, totals = tw.autotune(configs, key=[], **options)(increment), []
        tw.warm_up(lambda n: totals.append(run(tuned, n, total=5)[1]), sizes=(1, 2))  # noqa: B023
        assert totals == [5, 5] and run(tuned, total=5)[1] == 100
