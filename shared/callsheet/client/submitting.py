"""`apply` and `plan`: documents go out in order, in requests of bounded size."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from callsheet.client.asking import BATCH, Asker, new_request_id
from callsheet.client.verdicts import VerdictFeed
from callsheet.model.bundle import Bundle
from callsheet.model.events import ObjectKind
from callsheet.model.launch import ProductTemplate
from callsheet.model.pool import Pool
from callsheet.model.problems import InvalidDocuments, Problem
from callsheet.model.queue import Queue
from callsheet.model.requests import Accepted, Extend, Plan, Submission, Submit
from callsheet.model.rules import bundle_problems
from callsheet.model.status import BundleStatus, Result, Verdict
from callsheet.telemetry.tracing import Tracing
from callsheet.wire import routes
from callsheet.wire.codec import encode

Applicable = Bundle | Pool | Queue | ProductTemplate

MAX_BUNDLE_BYTES = 256 * 1024
_PLAN_MS_PER_BUNDLE = 10


@dataclass(frozen=True)
class Outcome:
    bundles: tuple[Verdict, ...]
    """By id."""
    others: tuple[tuple[ObjectKind, str, Result], ...]
    """Pools, queues and templates."""

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.bundles)


class Submitter:
    def __init__(self, asker: Asker, tracing: Tracing) -> None:
        self._asker = asker
        self._tracing = tracing
        self._feed = VerdictFeed(asker)

    async def apply(
        self, documents: Iterable[Applicable], *, wait: bool, on_progress: Callable[[int], None] | None
    ) -> Outcome:
        setup, batches = _prepare(documents)
        if len(batches) > 1:
            # One request is stored whole or not at all. For several, ask first whether a stop is in the past.
            await self._dry_run(setup, [[bundle for bundle in batch if _has_stop(bundle)] for batch in batches])
        await self._feed.start()
        accepted: list[Accepted] = []
        with self._feed.awaiting([bundle.bundle_id for batch in batches for bundle in batch], on_progress) as awaited:
            for number, batch in enumerate(batches):
                for each in await self._submit(Submit(request_id="-") if number else setup, batch):
                    accepted.append(each)
                    if each.kind is ObjectKind.BUNDLE:
                        awaited.expect(each)
            if wait:
                await awaited.wait()
        statuses = awaited.statuses
        # A bundle may have been displaced by a later one since its own verdict.
        stale = {other.bundle_id for status in statuses.values() for other in status.displaces} & statuses.keys()
        statuses |= {status.bundle_id: status for status in await self._asker.statuses(sorted(stale))}
        return _outcome(accepted, statuses)

    async def extend(self, bundle_id: str, by_ms: int) -> Verdict:
        await self._feed.start()
        with self._feed.awaiting([bundle_id], None) as awaited:
            request = Extend(request_id=new_request_id(), bundle_id=bundle_id, by_ms=by_ms)
            accepted = await self._asker.ask(routes.EXTEND, request)
            awaited.expect(accepted)
            await awaited.wait()
        return _outcome([accepted], awaited.statuses).bundles[0]

    async def plan(self, documents: Iterable[Applicable]) -> Outcome:
        setup, batches = _prepare(documents)
        accepted = await self._dry_run(setup, batches)
        statuses = {each.name: each.status for each in accepted if each.status}
        if specs := tuple(each.spec for each in accepted if each.spec):
            plan = Plan(specs=specs, pools=setup.pools, queues=setup.queues)
            page = await self._asker.ask(routes.PLAN, plan, work_ms=_PLAN_MS_PER_BUNDLE * len(specs))
            statuses |= {status.bundle_id: status for status in page.bundles}
        return _outcome(accepted, statuses)

    async def _submit(self, setup: Submit, bundles: Sequence[Bundle]) -> Sequence[Accepted]:
        submissions = [Submission(bundle=bundle) for bundle in bundles]
        spans = []
        if self._tracing.recording:
            spans = [self._tracing.begin("apply", {"callsheet.bundle": bundle.bundle_id}) for bundle in bundles]
            submissions = [each.replace(trace=span.context) for each, span in zip(submissions, spans, strict=True)]
        try:
            request = setup.replace(request_id=new_request_id(), bundles=tuple(submissions))
            reply = await self._asker.ask(routes.SUBMIT, request)
        finally:
            for span in spans:
                span.end()
        if reply.problems:
            raise InvalidDocuments(reply.problems)
        return reply.accepted

    async def _dry_run(self, setup: Submit, batches: Sequence[Sequence[Bundle]]) -> list[Accepted]:
        accepted: dict[tuple[ObjectKind, str], Accepted] = {}
        problems: list[Problem] = []
        for number, batch in enumerate(batches):
            if batch or number == 0:
                request = setup.replace(dry_run=True, bundles=tuple(Submission(bundle=bundle) for bundle in batch))
                reply = await self._asker.ask(routes.SUBMIT, request)
                accepted |= {(each.kind, each.name): each for each in reply.accepted}
                problems += reply.problems
        if problems:
            raise InvalidDocuments(list(dict.fromkeys(problems)))
        return list(accepted.values())


def _prepare(documents: Iterable[Applicable]) -> tuple[Submit, list[list[Bundle]]]:
    """A request with everything but the bundles, and the bundles in at least one batch."""
    documents = list(documents)
    for document in documents:
        if not isinstance(document, Applicable):
            raise TypeError(f"a {type(document).__name__} cannot be applied")
    bundles = [each for each in documents if isinstance(each, Bundle)]
    sizes = [len(encode(bundle)) for bundle in bundles]
    if problems := list(_problems(bundles, sizes)):
        raise InvalidDocuments(problems)
    setup = Submit(
        request_id=new_request_id(),
        pools=tuple(each for each in documents if isinstance(each, Pool)),
        queues=tuple(each for each in documents if isinstance(each, Queue)),
        templates=tuple(each for each in documents if isinstance(each, ProductTemplate)),
    )
    batches: list[list[Bundle]] = [[]]
    room = MAX_BUNDLE_BYTES - len(encode(setup))
    if room < 0:
        message = "the pools, queues and templates come to more than 256 KiB"
        raise InvalidDocuments([Problem(field="", message=message, hint="apply them a few at a time")])
    for bundle, size in zip(bundles, sizes, strict=True):
        if size > room or len(batches[-1]) == BATCH:
            batches.append([])
            room = MAX_BUNDLE_BYTES
        batches[-1].append(bundle)
        room -= size
    return setup, batches


def _problems(bundles: Sequence[Bundle], sizes: Sequence[int]) -> Iterator[Problem]:
    for bundle, size in zip(bundles, sizes, strict=True):
        yield from bundle_problems(bundle)
        if size > MAX_BUNDLE_BYTES:
            message = f"it takes {size // 1024} KiB, and the limit is 256 KiB"
            yield Problem(document=f"Bundle {bundle.bundle_id}", field="", message=message)
    for bundle_id, count in Counter(bundle.bundle_id for bundle in bundles).items():
        if count > 1:
            yield Problem(document=f"Bundle {bundle_id}", field="bundleId", message=f"it is given {count} times")


def _has_stop(bundle: Bundle) -> bool:
    return bundle.stop is not None or any(
        job.launch and (job.launch.start or job.launch.stop or job.launch.tags) for _, job in bundle.replica_jobs()
    )


def _outcome(accepted: Sequence[Accepted], statuses: dict[str, BundleStatus]) -> Outcome:
    verdicts = []
    for each in accepted:
        if each.kind is ObjectKind.BUNDLE:
            # A change that the validator turned away is not stored, so no later status knows why.
            status = each.status if each.status and each.result is Result.REJECTED else statuses[each.name]
            rejected = status.rejection and status.generation >= each.generation
            verdicts.append(Verdict(result=Result.REJECTED if rejected else each.result, status=status))
    return Outcome(
        bundles=tuple(sorted(verdicts, key=lambda verdict: verdict.status.bundle_id)),
        others=tuple((each.kind, each.name, each.result) for each in accepted if each.kind is not ObjectKind.BUNDLE),
    )
