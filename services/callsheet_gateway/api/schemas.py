"""The answers, for the OpenAPI document. `callsheet.json_views` makes them, and a test holds the two together."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from callsheet.client.retrying import Retried
from callsheet.model.agent import JobPhase
from callsheet.model.audit import FindingCode, Severity
from callsheet.model.bundle import Band, Replica
from callsheet.model.drain import DrainStep
from callsheet.model.events import EventType, ObjectKind
from callsheet.model.reasons import ReasonCode
from callsheet.model.status import Phase, Result
from callsheet.model.whatif import FailureDomain, LossOutcome
from callsheet_gateway.door import Role

Amounts = dict[str, float]


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Page(Shape):
    next_cursor: str | None = Field(None, description="Absent on the last page.")


class Problem(Shape):
    file: str
    line: int
    document: str
    field: str
    message: str
    hint: str


class Error(Shape):
    error: str
    problems: list[Problem]


class Session(Shape):
    role: Role
    version: str
    time: datetime


class Event(Shape):
    time: datetime
    type: EventType
    kind: ObjectKind
    name: str
    pool: str
    message: str
    trace_id: str | None


class Events(Shape):
    events: list[Event]


class Reason(Shape):
    code: ReasonCode
    message: str
    nodes: int


class Instance(Shape):
    job: str
    instance: int
    replica: Replica
    node_id: str


class Slots(Shape):
    entry: int
    count: int
    ids: list[str] | None = None


class Booking(Instance):
    start: datetime = Field(alias="from")
    to: datetime | None
    gpus: list[int]
    cores: list[int]
    capabilities: list[Slots]


class BundleBooking(Booking):
    bundle_id: str


class Bundle(Shape):
    bundle_id: str
    series: str | None
    phase: Phase
    reasons: list[Reason]
    bookings: list[Booking]


class WideBooking(Booking):
    serial: int
    capacity: float
    gpu_share: float | None
    superseded: bool
    lost_since: datetime | None


class Scheduled(Bundle):
    pool: str
    queue: str | None
    band: Band
    start: datetime | None
    stop: datetime | None


class WideBundle(Scheduled):
    bookings: list[WideBooking]  # type: ignore[assignment]
    lost: list[WideBooking]


class BundlePage(Page):
    bundles: list[WideBundle | Bundle]


class Awaited(Shape):
    bundles: list[Bundle]
    reached: bool


class Displacement(Shape):
    bundle_id: str
    at: datetime
    moved: bool


class Verdict(Bundle):
    result: Result
    displaces: list[Displacement]


class Applied(Shape):
    kind: ObjectKind
    name: str
    result: Result


class Verdicts(Shape):
    bundles: list[Verdict]
    others: list[Applied] = []
    warnings: list[str] = []


class Validation(Shape):
    documents: dict[str, int]
    warnings: list[str]
    problems: list[Problem]


class Job(Instance):
    phase: JobPhase
    attempt: int
    started: datetime | None
    ended: datetime | None
    exit_code: int | None
    message: str


class BundleDetail(Scheduled, Events):
    submitted: datetime
    rejection: list[Reason]
    jobs: list[Job]
    trace_id: str | None
    manifest: dict[str, Any]


class Holder(BundleBooking):
    band: Band


class NearestMiss(Shape):
    job: str
    node_id: str
    shortfalls: list[Reason]
    holders: list[Holder]


class Explanation(Bundle):
    rejection: list[Reason]
    nearest_miss: NearestMiss | None
    held: list[Booking]
    earliest_start: datetime | None


class Log(Instance):
    text: str
    error: str | None = None


class Logs(Shape):
    logs: list[Log]


class Deletion(Shape):
    kind: ObjectKind
    name: str
    result: Literal["deleted", "deleting", "absent"]


class CalendarEntry(Shape):
    bundle_id: str
    status: Literal["confirmed", "tentative", "cancelled"]
    start: datetime
    stop: datetime | None
    pool: str
    queue: str | None
    nodes: list[str]


class Calendar(Shape):
    calendar: list[CalendarEntry]


class Card(Shape):
    index: int
    model: str = ""
    total_capacity: float
    reserved_capacity: float
    exclusively_reserved: bool


class Capability(Shape):
    name: str
    count: int
    attributes: dict[str, str]
    ids: list[str] = []


class ReservedCapability(Capability):
    entry: int


class Node(Shape):
    node_id: str
    pool: str
    az: str | None = None
    cloud: str | None = None
    address: str | None = None
    labels: dict[str, str]
    total_capacity: float
    utilization_cap: float
    total_cores: int
    total_memory: int
    gpus: list[Card]
    capabilities: list[Capability]
    cordoned: bool
    reachable: bool
    draining: bool
    drained: bool
    set_aside: str | None
    last_seen: datetime
    reserved_capacity: float
    reserved_cores: int
    reserved_core_ids: list[int]
    reserved_memory: int
    reserved_capabilities: list[ReservedCapability]
    assigned_jobs: list[BundleBooking]


class NodePage(Page):
    nodes: list[Node]


class NodeDetail(Node, Events):
    pass


class Cordon(Shape):
    node_id: str
    cordoned: bool
    changed: bool


class DrainItem(BundleBooking):
    step: DrainStep
    to_node_id: str | None
    reasons: list[Reason]


class Drain(Shape):
    node_id: str
    result: Literal["drained", "draining", "blocked", "cancelled", "drainable"]
    bookings: list[DrainItem]


class Pool(Shape):
    """With the fields of its manifest."""

    name: str
    nodes: int
    reachable_nodes: int
    usable_capacity: float
    reserved_capacity: float
    gpus: int
    reserved_gpus: float
    waiting: int


class PoolPage(Page):
    pools: list[Pool]


class Queue(Shape):
    """With the fields of its manifest."""

    name: str
    quota: Amounts
    usage: Amounts
    borrowed: Amounts
    lendable: Amounts
    admitted: int
    pending: int


class QueuePage(Page):
    queues: list[Queue]


class Series(Shape):
    """With the fields of its manifest."""

    series_id: str
    next_start: datetime | None
    occurrences: dict[Phase, int]


class SeriesPage(Page):
    series: list[Series]


class SeriesDetail(Series, Events):
    bundles: list[Bundle]


class Template(Shape):
    """A ProductTemplate manifest."""

    name: str
    version: str


class TemplatePage(Page):
    templates: list[Template]


class Impact(Shape):
    bundle_id: str
    outcome: LossOutcome
    band: Band
    start: datetime | None = Field(alias="from")
    moved_to: list[str]
    fence_wait: str | None
    displaced_by: str | None
    reasons: list[Reason]


class Scenario(Shape):
    lose: list[str]
    nodes: int
    bundles: list[Impact]


class OneLoss(Scenario):
    at: datetime


class EachLoss(Shape):
    at: datetime
    each: FailureDomain
    single_points_of_failure: list[str]
    scenarios: list[Scenario]


class Finding(Shape):
    code: FindingCode
    severity: Severity
    object: str
    message: str


class OpenFinding(Finding):
    since: datetime


class FindingPage(Page):
    findings: list[OpenFinding]


class QueueFigures(Shape):
    name: str
    gpu_quota: float | None
    gpu_usage: float | None
    admitted: int
    pending: int


class Check(Shape):
    summary: dict[str, float | None]
    queues: list[QueueFigures]
    findings: list[Finding]


class Demand(Shape):
    request: float | None
    limit: float | None
    total: float | None


class Idle(Shape):
    name: str
    idle_gpu: float | None
    idle_cpu: float | None
    free_memory: int | None


class Top(Shape):
    node_count: int
    gpu: Demand
    cpu: Demand
    memory: Demand
    nodes: list[Idle]


class DeadLetter(Shape):
    id: str
    service: str
    kind: ObjectKind
    name: str
    event: EventType | None
    time: datetime
    error: str
    result: Retried | None = Field(None, description="After a retry.")


class DeadLetterPage(Page):
    dead_letters: list[DeadLetter]
