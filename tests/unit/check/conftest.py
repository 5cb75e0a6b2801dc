import pytest

from tests.support.in_process import cli
from tests.support.kube import write_dump

__all__ = ["cli"]


@pytest.fixture
def on_dump(cli, tmp_path):
    """The JSON that a command prints for these objects."""

    def call(command: str, objects: list[dict], *flags: str):
        words = [command, "kube" if command == "import" else "--kube"]
        ran = cli(*words, "-f", write_dump(tmp_path / "dump.json", objects), *flags, "-o", "json")
        assert ran.code in (0, 1), ran.err
        return ran.json

    return call
