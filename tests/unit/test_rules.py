import pytest

from callsheet.model.bundle import Backup, Bundle, CapabilityNeed, Job, Requirements, Resilience
from callsheet.model.capabilities import NVIDIA_GPU
from callsheet.model.launch import Launch, Moment, Parameter, ProductTemplate, ReadyCheck
from callsheet.model.node import Capability, Gpu, Node
from callsheet.model.pool import Pool
from callsheet.model.rules import bundle_problems, node_problems, pool_problems, template_problems, timing_problems

CARD = CapabilityNeed(name=NVIDIA_GPU)


def a_job(name="a", **fields):
    return Job(**{"job_name": name, "requirements": Requirements(capacity_milli=1)} | fields)


def a_bundle(*jobs, **fields):
    return Bundle(bundle_id="show", jobs=jobs or (a_job(),), **fields)


def needing(**fields):
    return a_bundle(a_job(requirements=Requirements(capacity_milli=1, **fields)))


def running(**fields):
    return a_bundle(a_job(launch=Launch(**{"kind": "command", "command": ("run",)} | fields)))


def held(name="a", **times):
    return a_job(name, launch=Launch(kind="hold", **times))


def at(ms):
    return Moment(ms=ms)


def after(ms):
    return Moment(ms=ms, relative=True)


def fields_of(problems):
    assert all(problem.message and problem.hint for problem in problems)
    return [problem.field for problem in problems]


SOUND = {
    "simple": a_bundle(),
    "spread": a_bundle(a_job(instances=3, separate_from=("a",))),
    "one instance apart from itself": a_bundle(a_job(co_locate_with=("b",), separate_from=("a",)), a_job("b")),
    "opted out of the default": a_bundle(a_job(separate_from=("b",)), a_job("b"), same_node_default=True),
    "model with a share": needing(gpu_models=("L4",), gpu_share_milli=1),
    "model with cards": needing(gpu_models=("L4",), capabilities=(CARD,)),
    "shell text": running(command=("sh", "-c", "${HOME} $${secret:no/such} ${secret:key}")),
    "job outlasts the bundle": a_bundle(held(start=at(6), stop=at(9)), stop=at(5)),
    "mixed times wait for submission": a_bundle(start=at(9), stop=after(5)),
}


@pytest.mark.parametrize("bundle", SOUND.values(), ids=list(SOUND))
def test_a_sound_bundle_has_no_problems(bundle):
    assert bundle_problems(bundle) == []


CONTRADICTORY = {
    "unknown job": (a_bundle(a_job(co_locate_with=("b",))), "jobs[0].coLocateWith[0]"),
    "repeated job": (a_bundle(a_job(), a_job()), "jobs[1].jobName"),
    "together and apart": (
        a_bundle(a_job(co_locate_with=("b",)), a_job("b", co_locate_with=("c",)), a_job("c", separate_from=("a",))),
        "jobs[2].separateFrom[0]",
    ),
    "together by default and apart": (
        a_bundle(a_job(), a_job("b"), a_job("c", co_locate_with=("a",), separate_from=("b",)), same_node_default=True),
        "jobs[2].separateFrom[0]",
    ),
    "spread and co-located": (
        a_bundle(a_job(instances=2, separate_from=("a",)), a_job("b", co_locate_with=("a",))),
        "jobs[0].separateFrom[0]",
    ),
    "empty window": (a_bundle(start=at(5), stop=at(5)), "stopDateTime"),
    "empty relative window": (a_bundle(start=after(5), stop=after(4)), "stopDateTime"),
    "job stops before the bundle": (a_bundle(held(stop=at(4)), start=at(5)), "jobs[0].launch.stopDateTime"),
    "job starts after the bundle": (a_bundle(held(start=at(6)), stop=at(5)), "jobs[0].launch.startDateTime"),
    "backup stops before the job": (
        a_bundle(
            held(start=at(5)).replace(backup=Backup(launch=Launch(kind="hold", stop=at(4)))), resilience=Resilience()
        ),
        "jobs[0].backup.launch.stopDateTime",
    ),
    "stop and duration": (a_bundle(stop=at(5), duration_ms=1), "duration"),
    "max below min": (a_bundle(a_job(instances=3, max_instances=2)), "jobs[0].instances.max"),
    "no instances": (a_bundle(a_job(instances=0)), "jobs[0].instances"),
    "too many instances": (a_bundle(a_job(max_instances=2048), a_job("b")), "jobs"),
    "empty backup": (a_bundle(a_job(backup=Backup(excluded=True)), resilience=Resilience()), "resiliencePolicy"),
    "backup's needs": (
        a_bundle(a_job(backup=Backup(requirements=Requirements(capacity_milli=1, gpu_models=("L4",))))),
        "jobs[0].backup.requirements.requiredGpuModel",
    ),
    "share and cards": (needing(gpu_share_milli=1, capabilities=(CARD,)), "jobs[0].requirements.requiredGpuCapacity"),
    "model alone": (needing(gpu_models=("L4",)), "jobs[0].requirements.requiredGpuModel"),
    "card attributes": (
        needing(capabilities=(CARD.replace(attributes={"model": "L4"}),)),
        "jobs[0].requirements.requiredCapabilities[0].attributeMatches",
    ),
    "port too high": (needing(ports=("70000/tcp",)), "jobs[0].requirements.requiredPorts[0]"),
    "port twice": (needing(ports=("80/tcp", "80/udp", "80/tcp")), "jobs[0].requirements.requiredPorts[2]"),
    "no command": (running(command=()), "jobs[0].launch.command"),
    "blank program": (running(command=("", "x")), "jobs[0].launch.command[0]"),
    "no image": (running(kind="container", command=()), "jobs[0].launch.image"),
    "flag for an image": (running(kind="container", command=(), image="--rm"), "jobs[0].launch.image"),
    "no ref": (running(kind="productTemplate", command=()), "jobs[0].launch.ref"),
    "foreign field": (running(volumes=("/a:/b",)), "jobs[0].launch.volumes"),
    "grace on a hold": (a_bundle(held(stop_grace_ms=0)), "jobs[0].launch.stopGrace"),
    "bad mapping": (running(kind="container", command=(), image="web", ports=("80:x",)), "jobs[0].launch.ports[0]"),
    "bad variable": (running(env={"A=B": ""}), "jobs[0].launch.env.A=B"),
    "NUL": (running(command=("run", "a\0")), "jobs[0].launch.command[1]"),
    "secret outside the folder": (running(env={"A": "${secret:../x}"}), "jobs[0].launch.env.A"),
    "unclosed secret": (running(env={"A": "${secret:x"}), "jobs[0].launch.env.A"),
    "reserved tag": (running(tags={"__x": ""}), "jobs[0].launch.tags.__x"),
    "path without a port": (running(ready_check=ReadyCheck(http_path="/")), "jobs[0].launch.readyCheck.port"),
    "URL as path": (running(ready_check=ReadyCheck(port=1, http_path="http://a/")), "jobs[0].launch.readyCheck.http"),
    "two checks": (running(ready_check=ReadyCheck(port=1, command=("ok",))), "jobs[0].launch.readyCheck"),
}


@pytest.mark.parametrize(("bundle", "field"), CONTRADICTORY.values(), ids=list(CONTRADICTORY))
def test_a_contradiction_is_blamed_on_one_field(bundle, field):
    problems = bundle_problems(bundle)
    assert fields_of(problems) == [field]
    assert problems[0].document == "Bundle show"


TIMINGS = {
    "ahead": (a_bundle(start=at(1), stop=at(201)), []),
    "past": (a_bundle(stop=at(200)), ["stopDateTime"]),
    "relative and past": (a_bundle(stop=after(100)), ["stopDateTime"]),
    "stop before a relative start": (a_bundle(start=after(200), stop=at(300)), ["stopDateTime"]),
    "job ended before submission": (a_bundle(held(stop=at(100)), a_job("b")), ["jobs[0].launch.stopDateTime"]),
    "job ended on air": (a_bundle(held(stop=at(150)), a_job("b")), []),
    "last job ended": (a_bundle(held(stop=at(150))), ["jobs[0].launch.stopDateTime"]),
    "job starts within the duration": (a_bundle(held(start=at(249)), duration_ms=50), []),
    "job starts after the duration": (a_bundle(held(start=at(250)), duration_ms=50), ["jobs[0].launch.startDateTime"]),
}


@pytest.mark.parametrize(("bundle", "fields"), TIMINGS.values(), ids=list(TIMINGS))
def test_times_are_checked_against_submission_and_now(bundle, fields):
    assert fields_of(timing_problems(bundle, submitted_ms=100, now_ms=200)) == fields


PORT = Parameter(name="port", type="integer")
TEMPLATES = {
    "sound": ((PORT,), Launch(kind="container", image="web", ports=("${port}:80",), args=("$${x}",)), []),
    "undeclared": ((PORT,), Launch(kind="command", command=("run", "${prot}")), ["launch.command[1]"]),
    "declared twice": ((PORT, PORT), Launch(kind="command", command=("run",)), ["parameters[1].name"]),
    "default": ((PORT.replace(default="x"),), Launch(kind="command", command=("run",)), ["parameters[0].default"]),
    "runs nothing": ((), Launch(kind="hold"), ["launch.kind"]),
}


@pytest.mark.parametrize(("parameters", "launch", "fields"), TEMPLATES.values(), ids=list(TEMPLATES))
def test_a_template_agrees_with_its_parameters(parameters, launch, fields):
    template = ProductTemplate(name="t", version="1", parameters=parameters, launch=launch)
    assert fields_of(template_problems(template)) == fields


NODES = {
    "sound": ({"cores": 2, "core_ids": (4, 6), "capabilities": (Capability(name="x", ids=("a",)),)}, []),
    "index twice": ({"gpus": (Gpu(index=0), Gpu(index=0))}, ["gpus[1].index"]),
    "too few ids": ({"capabilities": (Capability(name="x", count=2, ids=("a",)),)}, ["capabilities[0].ids"]),
    "id twice": ({"capabilities": (Capability(name="x", count=2, ids=("a", "a")),)}, ["capabilities[0].ids[1]"]),
    "too few core ids": ({"cores": 2, "core_ids": (4,)}, ["coreIds"]),
    "core id twice": ({"cores": 2, "core_ids": (4, 4)}, ["coreIds[1]"]),
}


@pytest.mark.parametrize(("parts", "fields"), NODES.values(), ids=list(NODES))
def test_a_nodes_devices_are_told_apart_and_so_are_a_profiles(parts, fields):
    node = Node(node_id="n", capacity_milli=1, **parts)
    assert fields_of(node_problems(node)) == fields
    assert fields_of(pool_problems(Pool(name="p", node_profiles=(node,)))) == [f"nodeProfiles[0].{f}" for f in fields]
