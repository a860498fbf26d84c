"""Keeps a worker's crash or hang to the one workload that caused it."""

import json
import select
import subprocess
from collections.abc import Mapping, Sequence

from results import Result

OUT_OF_TIME = "it ran out of time"


class Supervisor:
    """Starts its worker when one is needed, and another after that one is lost."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], limit_seconds: float) -> None:
        self._command = command
        self._environment = environment
        self._limit_seconds = limit_seconds
        self._worker: subprocess.Popen[bytes] | None = None

    def measure(self, name: str) -> Result:
        worker = self._worker = self._worker or subprocess.Popen(
            self._command, env=self._environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert worker.stdin and worker.stdout
        worker.stdin.write(f"{name}\n".encode())
        worker.stdin.flush()
        if not select.select([worker.stdout], [], [], self._limit_seconds)[0]:
            self.stop()
            return Result(error=OUT_OF_TIME)
        if not (answer := worker.stdout.readline()).endswith(b"\n"):
            status = worker.wait()
            self.stop()
            return Result(error=f"its process ended with status {status}")
        fields, can_go_on = json.loads(answer)
        if not can_go_on:
            self.stop()
        return Result(**fields)

    def stop(self) -> None:
        if self._worker is not None:
            with self._worker:
                self._worker.kill()
            self._worker = None
