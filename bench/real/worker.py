"""A process that measures the workloads that are named on its standard input, and answers each with a line of JSON."""

import argparse
import dataclasses
import json
import os
import sys
import traceback

import measure
import no_gpu
import torch
from results import Result
from workloads import inputs


def has_working_device() -> bool:
    """After a stray access only a new process can use the GPU."""
    try:
        measure.wait()
        torch.cuda.empty_cache()
    except RuntimeError:
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--only-compile", action="store_true")
    options = parser.parse_args()
    # What the packages print must not get among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    inputs.is_tiny = options.tiny
    measure.shorten_tuning()
    if not measure.HAS_GPU:
        no_gpu.pretend()
    for line in sys.stdin:
        result = Result()
        try:
            measure.measure(line.strip(), options.only_compile, result)
        except Exception:  # noqa: BLE001
            result.error = traceback.format_exc()[-3000:].strip()
        print(json.dumps([dataclasses.asdict(result), has_working_device()]), file=answers, flush=True)


if __name__ == "__main__":
    main()
