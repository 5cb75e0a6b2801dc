"""What the docs tell users to type."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks_in(page: str, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)


def commands_in(page: str, beginning: str = "") -> list[str]:
    """Without their comments. There is at least one."""
    lines = (line.partition("  #")[0].strip() for block in blocks_in(page, "sh") for line in block.splitlines())
    found = [line for line in lines if line and line.startswith(beginning)]
    assert found, f"{page} has no command that begins with {beginning!r}"
    return found
