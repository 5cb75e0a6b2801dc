import asyncio

import pytest
import redis

from callsheet.client.retrying import Retried
from callsheet.errors import CallsheetError
from callsheet.kit import dead_letters, subscriber, worker
from callsheet.kit.discovery import load_service
from callsheet.kit.process import run_service
from callsheet.kit.service import Changes, Reconcile, Service, Subscription
from callsheet.model.events import EventType, ObjectKind
from callsheet.model.status import Phase
from tests.support.builders import a_bundle, a_node, read
from tests.support.hosted import services_running
from tests.support.live import callsheet
from tests.support.site import until


class Flaky:
    """A reconciler and a subscriber that fail on bundles until they are mended."""

    def __init__(self):
        self.broken = True
        self.handled = []
        submitted = (EventType.BUNDLE_SUBMITTED,)
        reconciles = {ObjectKind.BUNDLE: Reconcile(self._decide)}
        self.reconciler = Service("reconciler", watches=submitted, reconciles=reconciles, shards=("default",))
        self.listener = Service("listener", Subscription(submitted, self._handle))

    def _decide(self, _state, name):
        self._work("reconciler", name)
        return Changes()

    async def _handle(self, event):
        self._work("listener", event.name)

    def _work(self, service, name):
        if self.broken:
            raise RuntimeError(f"no luck with {name}")
        self.handled.append((service, name))


@pytest.fixture
def flaky(monkeypatch):
    monkeypatch.setattr(subscriber, "_PAUSES_S", (0, 0))
    monkeypatch.setattr(worker, "MAX_ATTEMPTS", 1)
    return Flaky()


async def letters_about(client, *names):
    async def listed():
        letters = await client.dead_letters()
        return sorted(each.name for each in letters) == sorted(names) and (letters or True)

    return await until(listed)


async def test_letters_are_listed_and_retried_from_the_command_line(settings, flaky):
    async def command(*words):
        return await asyncio.to_thread(callsheet, "--nats-url", settings.nats_url, *words, "-o", "json")

    async with services_running(settings, flaky.reconciler, flaky.listener, flaky.reconciler) as client:
        await client.apply(read(a_bundle()).bundles)
        letters = await letters_about(client, "show", "show")
        listed = (await command("get", "dead-letters")).json["deadLetters"]
        assert [(each["service"], each["event"], each["error"]) for each in listed] == [
            ("listener", "bundle.submitted", "RuntimeError('no luck with show')"),
            ("reconciler", None, "RuntimeError('no luck with show')"),
        ]
        assert [result for _, result in await client.retry(letters)] == [Retried.FAILED, Retried.FAILED]

        flaky.broken = False
        retried = await command("retry", "--all")
        assert (retried.code, [each["result"] for each in retried.json["deadLetters"]]) == (0, ["succeeded"] * 2)
        assert set(flaky.handled) == {("listener", "show"), ("reconciler", "show")}
        assert await client.dead_letters() == []
        assert (await command("retry", "listener")).code == 1


async def test_later_success_or_a_discard_removes_a_letter(settings, flaky):
    async with services_running(settings, flaky.reconciler, flaky.listener) as client:
        await client.apply(read(a_bundle()).bundles)
        await letters_about(client, "show", "show")
        flaky.broken = False
        await client.retry(await client.dead_letters("listener"), discard=True)
        assert flaky.handled == []
        await letters_about(client, "show")
        await client.apply(read(a_bundle(capacity=2)).bundles)
        await letters_about(client)


async def test_a_service_keeps_only_its_newest_letters(settings, flaky, monkeypatch):
    monkeypatch.setattr(dead_letters, "MAX_PER_SERVICE", 2)
    async with services_running(settings, flaky.reconciler, flaky.listener) as client:
        await client.apply(read(*(a_bundle(name) for name in "abcdef")).bundles)

        async def only_the_newest():
            letters = await client.dead_letters()
            return len(letters) == 4 and [each.name for each in letters[:2]] == ["e", "f"]

        await until(only_the_newest)


def damage(settings, kind, key):
    with redis.Redis.from_url(settings.redis_url) as store:
        store.hset(f"callsheet:records:{kind}", key, b"\xff\xff")
        store.zadd(f"callsheet:versions:{kind}", {key: store.hincrby("callsheet:meta", "sequence")})


async def test_a_record_that_cannot_be_decoded_stops_only_its_own_bundle(settings, flaky):
    async with services_running(settings, nodes=[a_node(cards=1)]) as client:
        await client.apply(read(a_bundle("damaged", cards=1)).bundles)
        await client.wait("damaged", Phase.RUNNING)
        damage(settings, "Spec", "damaged")
        damage(settings, "NodeRecord", "another-node")
        with redis.Redis.from_url(settings.redis_url) as store:
            store.xadd("callsheet:outbox", {"events": b"\xff"})
            store.zadd("callsheet:notes:placer:default", {"bundle/damaged": 0, "unheard-of/thing": 0})
            (letter,) = await letters_about(client, "damaged")
            await until(lambda: store.xlen("callsheet:outbox") == 0)

        assert "Spec 'damaged' cannot be decoded" in letter.error
        with pytest.raises(CallsheetError, match="cannot be decoded"):
            await client.describe("damaged")
        outcome = await client.apply(read(a_bundle("fits"), a_bundle("wants-its-card", cards=1)).bundles)
        assert [verdict.ok for verdict in outcome.bundles] == [True, False]
        assert [each.bundle_id for each in await client.bundles()] == ["fits", "wants-its-card"]


async def test_the_placer_will_not_book_around_bookings_that_it_cannot_read(settings):
    async with services_running(settings):
        pass
    damage(settings, "Placement", "damaged")
    with pytest.raises(CallsheetError, match="Placement 'damaged' cannot be decoded"):
        await run_service(load_service("placer"), settings, asyncio.Event(), lambda: None)
