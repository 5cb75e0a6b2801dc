"""The data folder: its lock, and the files in it that hold credentials."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from callsheet.errors import InvalidInput
from callsheet.settings import env_file_lines


@contextlib.contextmanager
def locked(data_dir: Path) -> Iterator[None]:
    """Makes the folder, and keeps a second `up` out. The lock ends with the process, however that ends."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_dir / "up.lock").open("a+")
    except OSError as error:
        raise InvalidInput(f"cannot keep data in {data_dir}: {error.strerror}. Choose another --data-dir.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise InvalidInput(
                f"`callsheet up` is already running in {data_dir} (process {lock.read().strip() or 'unknown'}). "
                "Use that one, stop it, or choose another --data-dir."
            ) from None
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        yield


def write_private(path: Path, content: str | bytes) -> None:
    """Replaces the file in one step. Nobody else can read it at any moment."""
    descriptor, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def update_env_file(data_dir: Path, values: Mapping[str, str]) -> None:
    """Sets these variables in `env`, and keeps every other line."""
    path = data_dir / "env"
    old = env_file_lines(path)
    keys = [line.strip().removeprefix("export ").partition("=")[0].strip() for line in old]
    lines = [f"{key}={values[key]}" if key in values else line for key, line in zip(keys, old, strict=True)]
    lines += [f"{key}={value}" for key, value in values.items() if key not in keys]
    write_private(path, "".join(f"{line}\n" for line in lines))
