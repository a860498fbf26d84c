"""make_seeds.py FOLDER: writes each fuzzer's seeds/NAME and NAME.dict there, from the tests, examples and manual."""

import hashlib
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LONGEST_SEED = 6000

# How tests/tilec/cases.cpp wraps the body of a case.
CASE = """__device__ double* put(double* at, auto v) { const int n = sizeof((char)v); at[0 ... n] = reshape((double)v, n); \
return at + n; }
#define PUT(...) out = put(out, __VA_ARGS__)
__global__ void k(double* out, const int* in, int* work, int* x, float* f, int n) {
%s
}"""


def texts(*patterns: str) -> Iterator[str]:
    for pattern in patterns:
        for path in sorted(ROOT.glob(pattern)):
            yield path.read_text()


def snippets(*patterns: str) -> Iterator[str]:
    """The string literals of C++ files, and the code blocks of Markdown."""
    for text in texts(*patterns):
        yield from re.findall(r'R"\((.*?)\)"', text, re.DOTALL)
        yield from re.findall(r"```\w*\n(.*?)```", text, re.DOTALL)
        for literal in re.findall(r'"((?:[^"\\\n]|\\.){20,})"', text):
            yield literal.replace("\\n", "\n").replace('\\"', '"')


def tilec_seeds() -> Iterator[str]:
    yield from texts("examples/*.tc", "kernels/*.tc", "tests/**/*.tc", "bench/**/*.tc")
    for snippet in snippets("tests/**/*.cpp", "docs/*.md"):
        if "__global__" in snippet:
            yield snippet
    yield from (CASE % body for body in snippets("tests/tilec/*.cpp") if ";" in body and "__global__" not in body)
    yield '#include "part.tc"\n__global__ void k(int* x) { *x = N; }\f#pragma once\n#define N 4\n'


def argument_letters(source: str) -> str:
    """Guesses the arguments of the last kernel, in the spelling of fuzz_triton.cpp."""
    signatures = re.findall(r"@triton.jit.*\ndef \w+\((.*?)\):", source.replace(",\n", ",")) or [""]
    letters = ""
    for parameter in signatures[-1].split(","):
        name = re.escape(parameter.split(":")[0].split("=")[0].strip())
        is_pointer = re.search(rf"(load|store|atomic_\w+|_ptr|_descriptor)\(\s*{name}\b", source)
        letters += "4" if "constexpr" in parameter else "F" if is_pointer else "i"
    return letters


def triton_seeds() -> Iterator[str]:
    sources = [*texts("examples/*.py", "bench/real/workloads/idioms/*.py")]
    for snippet in snippets("tests/triton/*.cpp", "tests/tuning/*.cpp", "docs/*.md"):
        if "triton.jit" in snippet:
            sources.append(snippet)
        elif "(" in snippet and ";" not in snippet:
            body = snippet.strip().replace("\n", "\n    ")
            sources.append(f"@triton.jit\ndef k(out, x, n):\n    tl.store(out, tl.load(x))\n    {body}\n")
    return (f"#{argument_letters(source)}\nimport triton, triton.language as tl\n{source}" for source in sources)


def ir_seeds() -> Iterator[str]:
    for snippet in snippets("tests/ir/*.cpp", "tests/passes/*.cpp", "tests/interp/*.cpp"):
        if snippet.lstrip().startswith("kernel "):
            yield snippet
        elif re.search(r"%\w+ = ", snippet):
            yield f'kernel "k"(%0: f32* "x", %1: i32 "n") {{\n{snippet}\n}}\n'


def npy_seeds() -> Iterator[bytes]:
    for version, length in ((1, "<H"), (2, "<I"), (3, "<I")):
        for descr, shape, order in (("<f4", "(2, 3)", False), (">i2", "(6L,)", True), ("|b1", "()", False)):
            header = f"{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n".encode()
            yield b"\x93NUMPY" + bytes([version, 0]) + struct.pack(length, len(header)) + header + bytes(range(24))


def dictionary(*patterns: str) -> str:
    """Every word and operator that those sources spell out."""
    words = {word for text in texts(*patterns) for word in re.findall(r'"([!#-\[\]-~]{2,32})"', text)}
    return "".join(f'"{word}"\n' for word in sorted(words) if not word.endswith(".hpp"))


def main() -> None:
    folder = Path(sys.argv[1])
    for name, seeds, sources in (
        ("tilec", map(str.encode, tilec_seeds()), ("src/front/tilec/*", "src/front/builtins/*")),
        ("triton", map(str.encode, triton_seeds()), ("src/front/triton/**/*.?pp", "src/front/builtins/*")),
        ("ir", map(str.encode, ir_seeds()), ("src/ir/*", "src/support/dtype.?pp")),
        ("npy", npy_seeds(), ("tools/npy.cpp",)),
    ):
        corpus = folder / "seeds" / name
        corpus.mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            if len(seed) <= LONGEST_SEED:
                (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        (folder / f"{name}.dict").write_text(dictionary(*sources))


if __name__ == "__main__":
    main()
