"""What release 0.1 wrote still works."""

import pathlib
import shutil

import pytest

FOLDER = pathlib.Path(__file__).parent / "release-0.1"
PRELUDE = f"""
    import os, sys, warnings
    sys.path.insert(0, {str(FOLDER)!r})
    from server import *
    sources = [COUNT, COUNT.replace("\\n", "\\r\\n"), "\\ufeff" + COUNT, "\\ufeff" + COUNT.replace("\\n", "\\r\\n")]
    bundle = {str(FOLDER / "server.bundle")!r}
"""


@pytest.fixture
def run(run_python, tmp_path):
    env = {"TILEWRIGHT_DEVICE": "cpu", "TILEWRIGHT_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    return lambda source, **more: run_python(PRELUDE + source, env=env | more)


def test_its_tuning_file_applies_however_the_source_is_saved(run, tmp_path):
    file = shutil.copy(FOLDER / "tuning.json", tmp_path / "shipped.json")
    source = """
    assert [result_of(kernel)[0] for kernel in (count, *map(tile_c_count, sources))] == [1] * 5
    """
    run(
        source,
        TILEWRIGHT_TUNING="0",
        TILEWRIGHT_TUNING_FILE=str(file),
        TILEWRIGHT_CPU_ISA="portable",
        OMP_NUM_THREADS="1",
    )


def test_its_bundle_serves_but_for_what_it_compiled_wrongly(run):
    source = """
    tw.load_bundle(bundle)
    tw.freeze()
    with warnings.catch_warnings(record=True) as seen:
        assert [result_of(kernel)[0] for kernel in (count, *map(tile_c_count, sources))] == [1] * 5
        assert not seen
        assert result_of(guarded)[0] == 5 and "save the bundle again" in str(seen[0].message)
    for kernel, arguments in ((guarded, [np.ones(4, "i4")]), (hashed, [np.zeros(4, "i4")]), (tw.kernel(ALIAS), [np.zeros(4, "i4")])):
        try:
            kernel[(1,)](*arguments)
        except tw.Error as error:
            print(error)
    """
    printed = run(source, PATH="/nowhere", TILEWRIGHT_CC="").stdout
    for cause in ("not fresh", "did not wrap the arithmetic of a mask at", "lost the origin of a pointer at"):
        assert cause in printed


def test_what_it_compiled_wrongly_is_compiled_again(run):
    source = """
    tw.load_bundle(bundle)
    assert result_of(count)[0] == 1 and tw.compile_count() == 0
    results = [result_of(kernel) for kernel in (guarded, hashed, tw.kernel(ALIAS))]
    assert tw.compile_count() == 3
    os.environ["TILEWRIGHT_DEVICE"] = "interp"
    assert results == [result_of(kernel) for kernel in (guarded, hashed, tw.kernel(ALIAS))]
    """
    run(source)
