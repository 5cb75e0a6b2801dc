import sys

import pytest

from callsheet.cli.output import Output
from callsheet.cli.text import Table, Tinted, listed, plain

ESCAPED = {
    "colour": ("\x1b[31mred", r"\x1b[31mred"),
    "eight-bit control": ("\x9b2J", r"\x9b2J"),
    "new line": ("a\nb", r"a\nb"),
    "right-to-left override": ("\u202eabc", r"\u202eabc"),
    "markup and other scripts": ("[bold]Zürich 東京[/bold]", "[bold]Zürich 東京[/bold]"),
}


@pytest.mark.parametrize(("text", "shown"), ESCAPED.values(), ids=list(ESCAPED))
def test_a_terminal_acts_on_nothing_in_users_text(text, shown):
    assert plain(text) == shown


def test_columns_line_up_after_escaping_and_across_calls(capsys):
    table, output = Table("NAME", "N"), Output(as_json=False)
    output.show(table.lines([("a\tbcd", "1")]))
    output.show(table.lines([("x", "2")]))
    assert capsys.readouterr().out.splitlines() == ["NAME     N", r"a\tbcd   1", "x        2"]


def test_a_table_without_rows_has_no_headers():
    assert Table("NAME").lines([]) == []


@pytest.mark.parametrize(
    ("terminal", "no_color", "coloured"), [(True, "", True), (True, "1", False), (False, "", False)]
)
def test_colour_is_for_terminals_that_want_it(capsys, monkeypatch, terminal, no_color, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    Output(as_json=False).show([Tinted("running", "green")])
    assert ("\x1b[32m" in capsys.readouterr().out) == coloured


def test_a_long_list_is_cut_and_counted():
    assert listed("abcde", limit=3) == "a,b,c +2"
