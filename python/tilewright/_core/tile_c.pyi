class Kernel:
    @property
    def name(self) -> str: ...
    @property
    def parameter_names(self) -> list[str]: ...
    def launch(self, args: tuple[object, ...], grid: object, device: str | None, /) -> int: ...

def make_kernel(
    source: str,
    path: str,
    include_dirs: list[str],
    name: str | None,
    candidates: list[tuple[list[tuple[str, str]], int, int]],
    key: list[str] | None,
    checked: bool,
    constant_tensors: list[str],
    /,
) -> Kernel: ...
