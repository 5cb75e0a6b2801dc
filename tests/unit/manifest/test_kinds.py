import pytest

from callsheet.manifest import parse
from callsheet.model.bundle import Backup, Resilience
from callsheet.model.launch import Launch, Moment, Parameter, ReadyCheck, TemplateRef
from callsheet.model.script import Action, Cue
from tests.support.manifests import bundle_text, node_text, only_problem, read_bundle, reference_examples

IN_AN_HOUR = Moment(ms=3_600_000, relative=True)


@pytest.mark.parametrize("example", reference_examples())
def test_the_reference_examples_are_read_without_warnings(example):
    assert parse(example).warnings == ()


POLICIES = {
    "": None,
    "resiliencePolicy: null": None,
    "resiliencePolicy:": Resilience(),
    "resiliencePolicy: {}": Resilience(),
    "resilience_policy: {same_az: FORBID, allowDegraded: yes}": Resilience(same_az="forbid", allow_degraded=True),
}


@pytest.mark.parametrize(("line", "expected"), POLICIES.items())
def test_an_empty_resilience_policy_is_present(line, expected):
    assert read_bundle(top=line).resilience == expected


JOBS = {
    "instances: 3": {"instances": 3, "max_instances": None},
    "instances: {min: 2, max: 8}": {"instances": 2, "max_instances": 8},
    "separateFrom: main": {"separate_from": ("main",)},
    "backup: false": {"backup": Backup(excluded=True)},
    "backup: true": {"backup": None},
    "backup: {}": {"backup": Backup()},
    "backup: {nodeSelector: {}}": {"backup": Backup(replaces_selector=True)},
}


@pytest.mark.parametrize(("line", "expected"), JOBS.items())
def test_a_jobs_fields_are_read(line, expected):
    (job,) = read_bundle(job=line).jobs
    assert {name: getattr(job, name) for name in expected} == expected


LAUNCHES = {
    "{command: run, restart: on-failure, stopGrace: 0}": Launch(
        kind="command", command=("run",), restart="onFailure", stop_grace_ms=0
    ),
    "{image: web, ports: [8080:80]}": Launch(kind="container", image="web", ports=("8080:80",)),
    "{ref: t@1.10}": Launch(kind="productTemplate", ref=TemplateRef(name="t", version="1.10")),
    "{stopDateTime: +1h, tags: {a: 1}}": Launch(kind="hold", stop=IN_AN_HOUR, tags={"a": "1"}),
    "{tags: {__stopDateTime: +1h}}": Launch(kind="hold", stop=IN_AN_HOUR),
}


@pytest.mark.parametrize(("text", "expected"), LAUNCHES.items())
def test_a_launch_without_a_kind_shows_it_by_its_fields(text, expected):
    assert read_bundle(job=f"launch: {text}").jobs[0].launch == expected


READY_CHECKS = {
    "9000": ReadyCheck(port=9000),
    "{tcp: 9000}": ReadyCheck(port=9000),
    "{tcp_port: 9000}": ReadyCheck(port=9000),
    "{http: /up, port: 80}": ReadyCheck(port=80, http_path="/up"),
    "{httpPath: /up, tcpPort: 80}": ReadyCheck(port=80, http_path="/up"),
    "{command: [test, -e, up]}": ReadyCheck(command=("test", "-e", "up")),
}


@pytest.mark.parametrize(("text", "expected"), READY_CHECKS.items())
def test_a_ready_check_has_several_spellings(text, expected):
    assert read_bundle(job=f"launch: {{command: run, readyCheck: {text}}}").jobs[0].launch.ready_check == expected


@pytest.mark.parametrize(("top", "tag"), [("duration: 2h", "__stopDateTime"), ("", "__other")])
def test_a_reserved_tag_that_means_nothing_is_dropped_with_a_warning(top, tag):
    manifests = parse(bundle_text(top=top, job=f"launch: {{tags: {{{tag}: +1h}}}}"))
    assert manifests.bundles[0].jobs[0].launch == Launch(kind="hold")
    assert [(each.field, each.line) for each in manifests.warnings] == [(f"jobs[0].launch.tags.{tag}", 7)]


def test_a_stop_from_a_tag_is_blamed_on_the_tag():
    text = bundle_text(top="startDateTime: +2h", job="launch: {tags: {__stopDateTime: +1h}}")
    assert only_problem(text).field == "jobs[0].launch.tags.__stopDateTime"


WARNINGS = {
    node_text("capabilities: [{name: norsk.io/deklink}]"): ["did you mean norsk.io/decklink?"],
    node_text("capabilities: [{name: Decklink}]"): ["did you mean norsk.io/decklink?"],
    node_text("capabilities: [{name: nvidia.com/gpu}]"): ["did you mean norsk.io/nvidia-gpu?"],
    node_text("capabilities: [{name: norsk.io/ndi}, {name: acme.example/decklink}]"): [],
    node_text("totalMemory: 512m"): ["did you mean 512Mi?"],
    bundle_text(job="backup: {nodeSelector: {}}"): ["add resiliencePolicy: {} for a backup replica"],
}


@pytest.mark.parametrize(("text", "hints"), WARNINGS.items())
def test_a_likely_slip_is_a_warning(text, hints):
    assert [warning.hint for warning in parse(text).warnings] == hints


def test_a_node_counts_and_numbers_what_it_lists():
    (node,) = parse(node_text("gpus: [{}, {}]\ncoreIds: [4, 6]\ncapabilities: [{name: sdi, ids: [a, b]}]")).nodes
    assert ([card.index for card in node.gpus], node.cores, node.capabilities[0].count) == ([0, 1], 2, 2)


def test_a_profile_needs_no_name():
    (pool,) = parse("{kind: Pool, name: p, nodeProfiles: [{name: big, totalCapacity: 9}, {totalCapacity: 1}]}").pools
    assert [profile.node_id for profile in pool.node_profiles] == ["big", "profile-2"]


def template_text(parameters):
    return f"kind: ProductTemplate\nname: t\nversion: 1\nlaunch: {{command: run}}\nparameters:\n  {parameters}"


@pytest.mark.parametrize(
    "text", ["[{name: a, type: integer, default: 01}, {name: b}]", "a: {type: int, default: 01}\n  b:"]
)
def test_parameters_are_a_list_or_a_mapping(text):
    (template,) = parse(template_text(text)).templates
    assert template.parameters == (Parameter(name="a", type="integer", default="01"), Parameter(name="b"))


def test_a_parameter_in_a_mapping_is_blamed_by_its_name():
    problem = only_problem(template_text("a:\n  b: {type: number, default: x}"))
    assert (problem.document, problem.field, problem.line) == ("ProductTemplate t@1", "parameters.b.default", 7)


def test_an_event_becomes_a_cue():
    (cue,) = parse("{kind: Event, at: +1h, action: cordon, nodeId: n}").cues
    assert cue == Cue(IN_AN_HOUR, Action.CORDON, node_id="n")


def applying(manifest, at="+1h"):
    return f"kind: Event\naction: apply\nmanifest:\n  {manifest.replace(chr(10), chr(10) + '  ')}\nat: {at}"


def test_an_applied_bundle_may_repeat_an_id_and_is_not_checked_against_now():
    past = bundle_text(top="stopDateTime: 2001-01-01T00:00Z")
    manifests = parse(f"{bundle_text()}---\n{applying(past)}", now_ms=2 * 10**12)
    assert manifests.cues[0].manifest == parse(past).bundles[0]


BAD_EVENTS = {
    "{kind: Event, at: +1h, action: delete}": "bundleId",
    "{kind: Event, at: +1h, action: cordon, nodeId: n, bundleId: b}": "bundleId",
    "{kind: Event, at: +1h, action: explode, nodeId: n}": "action",
    applying("{kind: Event}"): "manifest.kind",
    applying(bundle_text(job="coLocateWith: [other]")): "manifest.jobs[0].coLocateWith[0]",
    applying(bundle_text(top="timeZone: UTC"), at="2027-01-01 10:00"): "at",
}


@pytest.mark.parametrize(("text", "field"), BAD_EVENTS.items())
def test_a_bad_event_is_blamed_on_one_field(text, field):
    assert only_problem(text).field == field
