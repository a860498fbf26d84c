"""The library inside a long-lived process: forks, signals, locks, threads and memory."""

import fcntl

import pytest

PRELUDE = """
    import os, resource, signal, sys, threading, time
    import numpy as np
    import tilewright as tw
    import tilewright.language as tl

    signal.alarm(120)
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def is_interrupted(work):
        threading.Timer(0.5, os.killpg, (0, signal.SIGINT)).start()
        try:
            work()
        except KeyboardInterrupt:
            return True

    def limit_memory(more):
        pages = int(open("/proc/self/statm").read().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + more, resource.RLIM_INFINITY))
"""


@pytest.fixture
def run(run_python, tmp_path):
    def run(source, device="cpu", **variables):
        env = {"TILEWRIGHT_DEVICE": device, "TILEWRIGHT_CACHE_DIR": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
        return run_python(PRELUDE + "    os.setpgid(0, 0)\n" + source, env=env | variables)

    return run


def test_a_child_runs_the_operators_that_other_threads_were_running_or_compiling(run):
    run("""
    x, stop = np.ones((40, 40), "f4"), False
    def serve(expressions):
        while not stop:
            tw.ops.map(next(expressions), x=x)
    import itertools
    threads = [threading.Thread(target=serve, args=(each,))
               for each in (itertools.repeat("x + 1"), itertools.repeat("x + 1"), (f"x * {i}" for i in itertools.count()))]
    for thread in threads:
        thread.start()
    for _ in range(200):
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(int(tw.ops.map("x + 1", x=x)[0, 0]))
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) - 2:
            break
    stop = True
    assert status == 0, status
    """)


@pytest.mark.parametrize("call", ["work()", "tw.warm_up(work)"])
def test_ctrl_c_ends_a_compile_and_the_next_one_works(run, tmp_path, call):
    compiler = tmp_path / "slow-cc"
    compiler.write_text(f'#!/bin/sh\n[ -e "{tmp_path}/quick" ] || sleep 60\nexec cc "$@"\n')
    compiler.chmod(0o755)
    source = f"""
    work = lambda: tw.ops.softmax(np.ones(4, "f4"))
    assert is_interrupted(lambda: {call})
    open({str(tmp_path / "quick")!r}, "w").close()
    assert work()[0] == 0.25
    """
    run(source, TILEWRIGHT_CC=str(compiler))


@pytest.mark.parametrize("device", ["interp", "sim:sm_90"])
def test_ctrl_c_ends_a_kernel_that_never_would(run, device):
    source = """
    @tw.jit
    def count(x, end):
        while tl.load(x) != end:
            tl.store(x, tl.load(x) + 2)
    x = np.zeros(1, "i4")
    assert is_interrupted(lambda: count[(1,)](x, 7))
    x[0] = 1
    count[(1,)](x, 7)
    assert x[0] == 7
    """
    run(source, device)


def test_a_tuning_lock_that_another_process_holds_only_delays_the_saving(run, tmp_path):
    source = """
    @tw.autotune([tw.Config({"N": 16}), tw.Config({"N": 32})], key=[])
    @tw.jit
    def ones(x, N: tl.constexpr):
        tl.store(x + tl.arange(0, N), 1)
    x = np.zeros(32, "i4")
    ones[(1,)](x)
    assert x[0] == 1
    """
    with open(tmp_path / "tuned.json.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "lock" in run(source, TILEWRIGHT_TUNING_FILE=str(tmp_path / "tuned.json")).stderr


def test_python_exits_while_daemon_threads_run_operators(run):
    run("""
    x = np.zeros(1 << 18, "f4")
    tw.ops.map("x + 1", x=x)
    def serve():
        while True:
            tw.ops.map("x + 1", x=x)
    for _ in range(2):
        threading.Thread(target=serve, daemon=True).start()
    time.sleep(0.3)
    """)


@pytest.mark.parametrize("device", ["cpu", "interp", "sim:sm_90"])
def test_a_small_stack_is_enough(run, device):
    source = """
    a, results = np.ones((1, 1, 70, 64), "f2"), []
    threading.stack_size(64 << 10)
    thread = threading.Thread(target=lambda: results.extend([tw.ops.attention(a, a, a), tw.ops.gemm(a, a[0, 0].T)]))
    thread.start(), thread.join()
    assert [each.min() for each in results] == [1, 64]
    """
    run(source, device)


def test_with_no_room_for_threads_a_launch_takes_fewer(run):
    source = """
    x = np.ones(1 << 20, "f4")
    tw.warm_up(lambda: tw.ops.map("x + 1", x=x, out=x))
    limit_memory(20 << 20)
    assert tw.ops.map("x + 1", x=x, out=x).min() == 2
    """
    run(source, OMP_NUM_THREADS="64")


def test_the_interpreter_frees_dead_tiles(run):
    source = """
    @tw.jit
    def chain(x):
        i = tl.arange(0, 1 << 18)
        value = tl.load(x + i)
        for step in tl.static_range(400):
            value = (value ^ step) + i
        tl.store(x + i, value)
    x, expected = np.zeros(1 << 18, "i4"), 0
    tw.warm_up(lambda: chain[(1,)](x))
    limit_memory(256 << 20)
    chain[(1,)](x)
    for step in range(400):
        expected = (expected ^ step) + 5
    assert x[5] == expected
    """
    run(source, "interp")
