"""`triton.knobs`. Code may read and set them; none changes what Tilewright does."""


class Knobs:
    def __getattr__(self, name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)


amd, autotuning, build, cache, compilation, language, nvidia, proton, runtime = (Knobs() for _ in range(9))
