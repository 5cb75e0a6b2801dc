"""The auditor, among the real services on a virtual clock."""

import asyncio

from callsheet.model.events import ObjectKind
from tests.support.builders import a_bundle, a_node, at_ms
from tests.support.rehearsal import rehearsed

KEY = "NODE_UNSCHEDULABLE:node"


async def announced(fleet, key=KEY):
    return [event.type.value for event in await fleet.client.events(key, ObjectKind.FINDING)]


@rehearsed
async def test_a_finding_is_announced_when_it_opens_and_when_it_closes(fleet):
    fleet.world.start_service("auditor")
    await fleet.apply(a_node(cards=1, cordoned=True))
    await fleet.until(5)
    [opened] = await fleet.client.findings()
    assert (opened.key, await announced(fleet)) == (KEY, ["finding.opened"])
    await fleet.uncordon("node")
    await fleet.until(10)
    assert (await fleet.client.findings(), await announced(fleet)) == ([], ["finding.opened", "finding.closed"])


@rehearsed
async def test_new_details_are_stored_without_an_announcement(fleet):
    fleet.world.start_service("auditor")
    await fleet.apply(a_node(cards=1, cordoned=True))
    await fleet.until(1)
    await fleet.apply(a_node(cards=2, cordoned=True))
    await fleet.until(3)
    [opened] = await fleet.client.findings("node")
    assert ("2 of 2" in opened.finding.fact, opened.opened_ms < at_ms(1)) == (True, True)
    assert await announced(fleet) == ["finding.opened"]


@rehearsed(simulated=False, audit_interval_ms=5000)
async def test_neither_a_second_replica_nor_a_restart_announces_it_again(fleet):
    replicas = [fleet.world.start_service("auditor") for _ in range(2)]
    await fleet.apply(a_node(cards=1, cordoned=True), a_node("other", cards=1, cordoned=True))
    await fleet.until(0.25)
    for replica in replicas:
        replica.stop()
    await fleet.until(0.3)
    await fleet.uncordon("other")
    fleet.world.start_service("auditor")
    await fleet.until(0.6)
    assert await announced(fleet) == ["finding.opened"]
    assert await announced(fleet, "NODE_UNSCHEDULABLE:other") == ["finding.opened", "finding.closed"]


@rehearsed
async def test_more_findings_than_fit_a_batch_or_a_page_are_all_listed(fleet):
    fleet.world.start_service("auditor")
    await fleet.apply(*(a_node(f"n{number:03}", cards=1, cordoned=True) for number in range(600)))
    await fleet.until(0.5)
    assert [each.finding.object for each in await fleet.client.findings()] == [f"n{n:03}" for n in range(600)]


@rehearsed(audit_interval_ms=4000)
async def test_a_round_waits_for_a_burst_but_not_for_ever(fleet):
    fleet.world.start_service("auditor")
    await fleet.apply(a_node(cards=1, cordoned=True))
    found_by_second = []
    for step in range(20):
        await fleet.apply(*(a_bundle(f"b{step}-{number}") for number in range(30)))
        await asyncio.sleep(0.5)
        found_by_second += [bool(await fleet.client.findings(KEY))] if step % 2 else []
    assert (any(found_by_second[:7]), found_by_second[-1]) == (False, True)
