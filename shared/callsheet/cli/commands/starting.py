"""`init`, `schema` and `completion`: what helps someone type."""

import json
from importlib.resources import files
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from callsheet.cli.declare import command
from callsheet.cli.invocation import Invocation
from callsheet.errors import InvalidInput


@command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True), default="-")
def init(invocation: Invocation, file: str) -> None:
    """Print a commented first manifest, or write it to FILE. It never replaces a file."""
    output, text = invocation.output, files("callsheet.cli").joinpath("first.yaml").read_text(encoding="utf-8")
    if file == "-":
        output.answer(lambda: {"manifest": text}, text.splitlines)
        return
    try:
        _create(Path(file), text.encode())
    except OSError as error:
        raise InvalidInput(f"cannot write {file}: {error.strerror}; choose another name") from None
    output.answer(lambda: {"manifest": text, "file": file}, lambda: [f"wrote {file}"])


def _create(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content):
        with path.open("xb") as new:
            new.write(content)


@command()
def schema(invocation: Invocation) -> None:
    """Print a JSON Schema of manifests, with which an editor completes and checks them."""
    from callsheet.manifest.schema import json_schema

    invocation.output.answer(json_schema, lambda: json.dumps(json_schema(), indent=2).splitlines())


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(invocation: Invocation, shell: str) -> None:
    """Print the script that completes commands, flags and ids in a shell.

    \b
    In ~/.bashrc:                   eval "$(callsheet completion bash)"
    In ~/.zshrc, after compinit:    eval "$(callsheet completion zsh)"
    In ~/.config/fish/config.fish:  callsheet completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer is not None
    root = click.get_current_context().find_root().command
    script = completer(root, {}, "callsheet", "_CALLSHEET_COMPLETE").source()
    invocation.output.answer(lambda: {"script": script}, script.splitlines)
