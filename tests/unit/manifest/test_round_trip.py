import json

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from callsheet.manifest import parse, to_document
from callsheet.model.base import MAX_AMOUNT
from callsheet.model.bundle import Backup, Bundle, CapabilityNeed, Job, Requirements, Resilience
from callsheet.model.launch import Launch, LaunchKind, Moment, Parameter, ProductTemplate, ReadyCheck, TemplateRef
from callsheet.model.node import Capability, Gpu, Node
from callsheet.model.pool import Pool
from callsheet.model.units import DAY_MS, MAX_TIME_MS


def few(items, least=0):
    return st.lists(items, min_size=least, max_size=2, unique_by=repr).map(tuple)


def optional(values):
    return st.none() | values


names = st.sampled_from(["a", "007", "no", "null", "1.10", "1e3", "-", "x_y.Z"])
texts = names | st.text(st.characters(codec="utf-8", exclude_characters="\0$"), max_size=5)
mappings = st.dictionaries(names, texts, max_size=2)
amounts = st.integers(0, 5000) | st.integers(MAX_AMOUNT - 5000, MAX_AMOUNT)
starts = optional(st.builds(Moment, ms=st.integers(0, DAY_MS), relative=st.booleans()))
stops = optional(
    st.builds(Moment, ms=st.integers(DAY_MS + 1, MAX_TIME_MS - 1))
    | st.builds(Moment, ms=st.integers(DAY_MS + 1, 99 * DAY_MS), relative=st.just(True))
)
commands = few(texts).map(lambda words: ("run", *words))
ready_checks = st.builds(ReadyCheck, command=commands) | st.builds(
    ReadyCheck, port=st.integers(1, 65_535), http_path=optional(st.just("/up"))
)
HOLDING = {"tags": mappings, "start": starts, "stop": stops}
RUNNING = HOLDING | {
    "env": st.dictionaries(st.just("KEY"), texts),
    "restart": ...,
    "stop_grace_ms": optional(st.integers(0, DAY_MS)),
    "ready_check": optional(ready_checks),
}
refs = st.builds(TemplateRef, name=names, version=names)
plain_launches = st.builds(Launch, kind=st.just(LaunchKind.COMMAND), command=commands, **RUNNING) | st.builds(
    Launch,
    kind=st.just(LaunchKind.CONTAINER),
    image=st.just("web:1"),
    args=few(texts),
    volumes=few(names),
    ports=few(st.sampled_from(["80", "8080:80/udp"])),
    **RUNNING,
)
launches = optional(
    plain_launches
    | st.builds(Launch, kind=st.just(LaunchKind.HOLD), **HOLDING)
    | st.builds(Launch, kind=st.just(LaunchKind.PRODUCT_TEMPLATE), ref=refs, parameters=mappings, **RUNNING)
)
NEEDS = {
    "capacity_milli": amounts,
    "cores": st.integers(0, 8),
    "memory_bytes": amounts,
    "ports": few(st.sampled_from(["80/tcp", "9000/udp"])),
    "capabilities": few(st.builds(CapabilityNeed, name=names, count=st.integers(0, 3), attributes=mappings)),
    "band": ...,
}
requirements = st.builds(Requirements, **NEEDS) | st.builds(
    Requirements, gpu_share_milli=st.integers(1, 5000), gpu_models=few(names), **NEEDS
)
backups = st.builds(Backup, requirements=optional(requirements), launch=launches) | st.builds(
    Backup, replaces_selector=st.just(True), node_selector=mappings
)
first_jobs = st.builds(
    Job,
    job_name=st.just("first"),
    instances=st.integers(1, 3),
    max_instances=optional(st.integers(3, 9)),
    node_selector=mappings,
    requirements=requirements,
    co_locate_with=few(st.just("first")),
    separate_from=few(st.just("second")),
    launch=launches,
    backup=optional(backups),
)
second_jobs = st.builds(
    Job,
    job_name=st.just("second"),
    instances=st.integers(0, 1),
    requirements=requirements,
    backup=optional(st.just(Backup(excluded=True))),
)
SHOW = {
    "bundle_id": names,
    "pool": names,
    "queue": optional(names),
    "time_zone": optional(st.just("Asia/Tokyo")),
    "start": starts,
    "jobs": st.tuples(first_jobs, second_jobs),
    "same_node_default": ...,
    "same_az": ...,
    "resilience": optional(
        st.builds(Resilience, pool=optional(names), same_node=..., same_az=..., same_cloud=..., allow_degraded=...)
    ),
    "on_node_lost": ...,
}
bundles = st.builds(Bundle, stop=stops, **SHOW) | st.builds(Bundle, duration_ms=st.integers(1, DAY_MS), **SHOW)
nodes = st.builds(
    Node,
    node_id=names,
    pool=names,
    az=optional(names),
    cloud=optional(names),
    address=optional(names),
    labels=mappings,
    capacity_milli=amounts,
    utilization_cap_milli=st.integers(0, 1000),
    cores=st.just(2),
    core_ids=st.sampled_from([(), (4, 6)]),
    memory_bytes=amounts,
    gpus=st.tuples() | st.tuples(st.builds(Gpu, index=st.integers(0, 9), model=texts, capacity_milli=st.just(24))),
    capabilities=few(st.builds(Capability, name=names, attributes=mappings, ids=st.tuples() | st.tuples(names))),
    cordoned=...,
)
pools = st.builds(
    Pool,
    name=names,
    strategy=...,
    preemptible_bands=...,
    max_load_milli=st.integers(1, 1000),
    node_profiles=few(nodes),
)
parameters = st.builds(Parameter, name=names, default=optional(texts)) | st.builds(Parameter, name=names, type=...)
templates = st.builds(
    ProductTemplate, name=names, version=names, parameters=st.tuples() | st.tuples(parameters), launch=plain_launches
)


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(nodes, pools, templates, bundles)
def test_a_model_survives_being_written_and_read(node, pool, template, bundle):
    models = (node, pool, template, bundle)
    documents = [to_document(model) for model in models]
    for text in (json.dumps(documents), yaml.safe_dump_all(documents)):
        read = parse(text)
        assert read.nodes + read.pools + read.templates + read.bundles == models


def test_a_node_is_written_with_its_defaults():
    assert to_document(Node(node_id="n", capacity_milli=1500)) == {
        "kind": "Node",
        "nodeId": "n",
        "pool": "default",
        "az": None,
        "cloud": None,
        "address": None,
        "labels": {},
        "totalCapacity": 1.5,
        "utilizationCap": 1,
        "totalCores": 0,
        "totalMemory": 0,
        "gpus": [],
        "capabilities": [],
        "cordoned": False,
    }
