import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callsheet.model.launch import Launch, Moment, Parameter, ProductTemplate, ReadyCheck, Restart, TemplateRef
from callsheet.model.templates import expand, fill_secrets


def a_template(*parameters, **launch):
    kind = "container" if "image" in launch else "command"
    return ProductTemplate(name="t", version="1", parameters=parameters, launch=Launch(kind=kind, **launch))


def a_use(**fields):
    return Launch(kind="productTemplate", ref=TemplateRef(name="t", version="1"), **fields)


def as_run(text, **values):
    """What a process gets for a template's text."""
    template = a_template(*(Parameter(name=name) for name in values), command=(text,))
    return fill_secrets(expand(a_use(parameters=values), template).command[0], "<{}>".format)


SECRETS = {
    "a${secret:key}b${secret:x.y}": "a<key>b<x.y>",
    "$${secret:key}": "${secret:key}",
    "$$${secret:key}": "$${secret:key}",
    "${HOME} $HOME $$ ${a:-b}": "${HOME} $HOME $$ ${a:-b}",
    "${a:-${secret:key}}": "${a:-<key>}",
    "${secret:.} ${secret:..} ${secret:a/b} ${secret:}": "${secret:.} ${secret:..} ${secret:a/b} ${secret:}",
}


@pytest.mark.parametrize(("text", "expected"), SECRETS.items())
def test_only_secrets_are_filled(text, expected):
    assert fill_secrets(text, "<{}>".format) == expected


def test_a_secrets_value_is_not_read_again():
    assert fill_secrets("${secret:a}", lambda name: r"$${ ${secret:b} \1") == r"$${ ${secret:b} \1"


SLOTS = {
    "plain": ("-b ${a}k", {"a": "800"}, "-b 800k"),
    "escaped": ("$${a}", {"a": "800"}, "${a}"),
    "own secret": ("${a}:${secret:key}", {"a": "me"}, "me:<key>"),
    "one pass": ("${a}", {"a": "${b}", "b": "x"}, "${b}"),
    "secret in a value": ("${a}", {"a": "${secret:key}"}, "${secret:key}"),
    "secret across values": ("${a}${b}", {"a": "$", "b": "{secret:key}"}, "${secret:key}"),
}


@pytest.mark.parametrize(("text", "values", "expected"), SLOTS.values(), ids=list(SLOTS))
def test_slots_are_filled_as_text(text, values, expected):
    assert as_run(text, **values) == expected


PIECES = st.lists(st.sampled_from(["$", "{", "}", "secret:", "k", "${", "$${"])).map("".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(PIECES, PIECES)
def test_any_value_arrives_as_it_was_given(first, second):
    assert as_run("${secret:k}${a}${b}", a=first, b=second) == f"<k>{first}{second}"


def test_a_value_cannot_escape_the_secret_after_it():
    with pytest.raises(ValueError, match="ends in"):
        as_run("${a}${secret:key}", a="$")


def test_every_text_field_is_filled_from_the_defaults():
    def fields(slot):
        check = ReadyCheck(port=80, http_path=f"/{slot}")
        lists = dict.fromkeys(("args", "volumes", "ports"), (slot,))
        return {"image": slot, "env": {"A": slot}, "tags": {"a": slot}, "ready_check": check, **lists}

    template = a_template(Parameter(name="p", default="80"), **fields("${p}"))
    assert expand(a_use(), template) == Launch(kind="container", **fields("80"))


def test_the_jobs_own_settings_win():
    template = a_template(
        command=("run",), env={"A": "t", "B": "t"}, tags={"a": "t"}, restart="always", stop_grace_ms=5000
    )
    own = {"restart": Restart.NEVER, "stop_grace_ms": 0, "ready_check": ReadyCheck(port=1), "stop": Moment(ms=9)}
    assert expand(a_use(env={"B": "j"}, tags={"b": "j"}, **own), template) == Launch(
        kind="command", command=("run",), env={"A": "t", "B": "j"}, tags={"a": "t", "b": "j"}, **own
    )


def test_every_wrong_parameter_is_named():
    typed = [Parameter(name=kind, type=kind) for kind in ("string", "integer", "number", "boolean")]
    values = {"extra": "", "integer": "1.5", "number": "nan", "boolean": "maybe"}
    causes = "'extra' is unknown.*'string' is missing.*not a whole number.*not a number.*not true or false"
    with pytest.raises(ValueError, match=causes):
        expand(a_use(parameters=values), a_template(*typed, command=("run",)))


def test_a_value_that_spoils_a_port_mapping_is_refused():
    template = a_template(Parameter(name="port"), image="web", ports=("${port}:80",))
    with pytest.raises(ValueError, match="not a port mapping"):
        expand(a_use(parameters={"port": "http"}), template)
