#!/usr/bin/env python3
"""Writes operators.txt: what Triton's own compiler makes of each operator on each pair of types.

    pip install triton==3.6.0 && tests/triton/make_operator_table.py > tests/triton/operators.txt

It needs no GPU. The operands are constants, so the compiler's folding gives the values.
"""

import contextlib
import io
import re
import runpy
import struct
import tempfile
import warnings
from pathlib import Path

import triton
import triton.language as tl
from triton._C.libtriton import ir, passes
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompilationError, make_backend

TYPES = {
    "bool": tl.int1, "i8": tl.int8, "i16": tl.int16, "i32": tl.int32, "i64": tl.int64,
    "u8": tl.uint8, "u16": tl.uint16, "u32": tl.uint32, "u64": tl.uint64,
    "f16": tl.float16, "bf16": tl.bfloat16, "f32": tl.float32, "f64": tl.float64,
    "e4m3": tl.float8e4nv, "e5m2": tl.float8e5,
}  # fmt: skip
LITERALS = ["True", "3", "-7", "3000000000", "2.5"]
BINARY = [
    f"a {symbol} b"
    for symbol in ["+", "-", "*", "/", "//", "%", "<<", ">>", "&", "|", "^", "==", "!=", "<", "<=", ">", ">="]
]
BINARY += ["tl.minimum(a, b)", "tl.maximum(a, b)", "tl.where(tl.full((), 1, tl.int1), a, b)"]
UNARY = ["-a", "~a", "tl.abs(a)"]

SOURCE = """
import triton
import triton.language as tl

@triton.jit
def apply(a, b):
    return {expression}

@triton.jit
def typed(VALUE: tl.constexpr, TYPE: tl.constexpr):
    return tl.full((), VALUE, tl.float32 if TYPE.is_fp8() else TYPE).to(TYPE)

@triton.jit
def probe(out, A: tl.constexpr, TA: tl.constexpr, B: tl.constexpr, TB: tl.constexpr):
    result = apply(A if TA is None else typed(A, TA), B if TB is None else typed(B, TB))
    tl.static_print(result.dtype)
    tl.store(out.to(tl.pointer_type(result.dtype)), result)
"""


def operands(signed: int, unsigned: int, real: float) -> list[str]:
    samples = {"b": 1, "i": signed, "u": unsigned}
    typed = [f"{name}:{real if kind.is_floating() else samples[name[0]]}" for name, kind in TYPES.items()]
    return typed + LITERALS


class Compiler:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.target = GPUTarget("cuda", 90, 32)
        self.backend = make_backend(self.target)
        self.options = self.backend.parse_options({"sanitize_overflow": False})
        self.context = ir.context()
        ir.load_dialects(self.context)
        self.backend.load_dialects(self.context)

    def load(self, expression: str, number: int) -> None:
        path = self.folder / f"probe{number}.py"
        path.write_text(SOURCE.format(expression=expression))
        self.names = runpy.run_path(str(path))

    def folded(self, module: ir.module) -> str:
        manager = ir.pass_manager(self.context)
        passes.common.add_inliner(manager)
        passes.common.add_canonicalizer(manager)
        manager.run(module, "fold")
        text = module.str_nodebug()
        if "tt.fp_to_fp" not in text:
            return text
        # These conversions of fp8 are exact, but only MLIR's own are folded.
        path = self.folder / "converted.ttir"
        text = re.sub(r"tt\.fp_to_fp (\S+), rounding = rtne : (\w+) -> (\w+)", r"arith.truncf \1 : \2 to \3", text)
        path.write_text(re.sub(r"tt\.fp_to_fp (\S+) : (\w+) -> (\w+)", r"arith.extf \1 : \2 to \3", text))
        return self.folded(ir.parse_mlir_module(str(path), self.context))

    def cell(self, left: str, right: str) -> str:
        constants = {}
        for name, operand in (("A", left), ("B", right)):
            kind, _, text = operand.rpartition(":")
            constants[name] = True if text == "True" else float(text) if "." in text else int(text)
            constants["T" + name] = TYPES.get(kind)
        source = ASTSource(self.names["probe"], {"out": "*u8"} | dict.fromkeys(constants, "constexpr"), constants)
        hooks = self.backend.get_codegen_implementation(self.options), self.backend.get_module_map()
        try:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                module = source.make_ir(self.target, self.options, *hooks, self.context)
        except CompilationError:
            return "!"
        name, kind = next(entry for entry in TYPES.items() if str(entry[1]) == printed.getvalue().strip())
        text = self.folded(module)
        stored = re.search(r"tt\.store \S+, (\S+)", text)[1]
        constant = re.search(re.escape(stored) + r" = arith\.constant (\S+)", text)
        return f"{name}:{value_of(constant[1], kind)}" if constant else name


def value_of(text: str, kind: tl.dtype) -> str:
    if kind.is_int():
        return str(int(text) % 2**kind.primitive_bitwidth if kind.is_int_unsigned() else int(text))
    if text.startswith("0x"):
        bits = int(text, 16).to_bytes(kind.primitive_bitwidth // 8, "little")
        text = struct.unpack({2: "<e", 4: "<f", 8: "<d"}[len(bits)], bits)[0]
    return repr(float(text)).removesuffix(".0")


def main() -> None:
    warnings.simplefilter("ignore")
    print(f"# Written by make_operator_table.py from Triton {triton.__version__}.")
    print("# After '=' comes an expression, and after 'b' the right operands. Each row begins with the left one.")
    print("# An operand is TYPE:VALUE or a literal. A result is TYPE:VALUE, TYPE where the value is undefined, or '!'")
    print("# where Triton refuses the operands. Of two literals, whose rules are Python's, it is '-'.")
    with tempfile.TemporaryDirectory() as folder:
        compiler = Compiler(Path(folder))
        for number, expression in enumerate(BINARY + UNARY):
            compiler.load(expression, number)
            rights = operands(3, 3, 2.5) if expression in BINARY else ["0"]
            print(f"= {expression}\nb", *rights)
            for left in operands(-7, 201, -7.0):
                print(left, *(compiler.cell(left, right) if ":" in left + right else "-" for right in rights))


if __name__ == "__main__":
    main()
