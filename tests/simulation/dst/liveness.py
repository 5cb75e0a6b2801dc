"""What must hold once faults and input have stopped for a while."""

import itertools
from collections.abc import Iterator

from callsheet.model.booking import Booking
from callsheet.model.bundle import Bundle, Job, OnNodeLost, Replica
from callsheet.model.failures import DeadLetter
from callsheet.model.node import Node
from callsheet.model.queue import Queue
from callsheet.model.records import NodeRecord, Placement, Run, SetAside, Spec
from tests.simulation.dst.books import Entry, end_of, entries, instants, overbooked, quota_excess
from tests.simulation.dst.cluster import Cluster


async def unfinished(cluster: Cluster) -> list[str]:
    return [
        *_nodes(cluster),
        *_undecided(cluster),
        *_not_as_booked(cluster),
        *_waiting_needlessly(cluster),
        *await _undelivered(cluster),
    ]


def _nodes(cluster: Cluster) -> Iterator[str]:
    records = cluster.store.all(NodeRecord)
    for node_id, machine in cluster.machines.items():
        record = records.get(node_id)
        if machine.has_agent != bool(record and record.reachable):
            yield f"{node_id} is taken for {'lost' if machine.has_agent else 'alive'}"
        elif machine.has_agent and record.node != machine.node:
            yield f"{node_id}'s inventory is out of date"


def _undecided(cluster: Cluster) -> Iterator[str]:
    specs, placements = cluster.store.all(Spec), cluster.store.all(Placement)
    yield from (f"{key} has a placement and no spec" for key in placements if key not in specs)
    for key, spec in specs.items():
        if spec.deleting:
            yield f"{key} is still being deleted"
        elif not spec.refusal and (key not in placements or placements[key].generation < spec.generation):
            yield f"{key} has no verdict"


def _not_as_booked(cluster: Cluster) -> Iterator[str]:
    now_ms, runs, booked = cluster.now_ms, cluster.store.all(Run), set()
    running = {
        (each.assignment.bundle_id, each.assignment.booking.serial, node_id): each
        for node_id, machine in cluster.machines.items()
        for each in machine.processes
    }
    for bundle, booking in entries(cluster.store.all(Placement).values(), now_ms):
        key, machine = bundle.bundle_id, cluster.machines[booking.node_id]
        who = f"{key} {booking.label} on {booking.node_id}"
        if booking.lost_ms is not None:
            continue
        booked.add((key, booking.serial, booking.node_id))
        if not machine.has_agent:
            if bundle.on_node_lost is not OnNodeLost.WAIT:
                yield f"{who} is not taken for lost"
        elif not set(booking.gpus) <= {card.index for card in machine.node.gpus}:
            yield f"{who} is booked on a card that has failed"
        elif booking.covers(now_ms):
            phase = (
                next((job.phase for job in runs[key].jobs if job.serial == booking.serial), None)
                if key in runs
                else None
            )
            job = bundle.job(booking.job, booking.replica)
            if phase != "running" or (job and job.launch and (key, booking.serial, booking.node_id) not in running):
                yield f"{who} is booked and does not run (it is known as {phase})"
    yield from (f"{each[0]} runs on {each[2]} without a booking" for each in running if each not in booked)


def _waiting_needlessly(cluster: Cluster) -> Iterator[str]:
    """Tries every way to book a bundle that has never been booked."""
    store, now_ms = cluster.store, cluster.now_ms
    placements, aside, queues = store.all(Placement), store.all(SetAside), store.all(Queue)
    records = store.all(NodeRecord).values()
    nodes = [each.node for each in records if each.reachable and not each.cordoned and each.key not in aside]
    taken = entries(placements.values(), now_ms)
    for key, placement in placements.items():
        bundle = placement.spec.bundle
        room_is_held = any(other.held for other in placements.values() if other is not placement)
        if placement.bookings or room_is_held or placement.spec.deleting or (bundle.stop and bundle.stop.ms <= now_ms):
            continue
        slots = [(replica, job) for replica, job in bundle.replica_jobs() for _ in range(job.instances)]
        options = [list(_bookings_for(bundle, replica, job, nodes, now_ms)) for replica, job in slots]
        if _can_book(bundle, options, [], taken, nodes, queues, now_ms):
            yield f"{key} waits although it fits"


def _can_book(bundle: Bundle, options: list, chosen: list, taken: list, nodes: list, queues: dict, now_ms: int) -> bool:
    found = [*taken, *(Entry(bundle, each) for each in chosen)]
    if not options:
        times = [at_ms for at_ms in instants(found, now_ms) if chosen[0].from_ms <= at_ms < end_of(chosen[0])]
        return not (bundle.queue and any(quota_excess(found, queues, at_ms) for at_ms in times))
    return any(
        all(_may_go_with(bundle, booking, other) for other in chosen)
        and not any(
            overbooked([*found, Entry(bundle, booking)], [n for n in nodes if n.node_id == booking.node_id], now_ms)
        )
        and _can_book(bundle, options[1:], [*chosen, booking], taken, nodes, queues, now_ms)
        for booking in options[0]
    )


def _may_go_with(bundle: Bundle, one: Booking, other: Booking) -> bool:
    """The workload's rules: replicas on other nodes, and perhaps each on one node."""
    if one.replica is not other.replica:
        return one.node_id != other.node_id
    return one.node_id == other.node_id or not bundle.same_node_default


def _bookings_for(bundle: Bundle, replica: Replica, job: Job, nodes: list[Node], now_ms: int) -> Iterator[Booking]:
    needs, from_ms = job.requirements, max(now_ms, bundle.start.ms if bundle.start else 0)
    to_ms = bundle.stop.ms if bundle.stop else bundle.duration_ms and from_ms + bundle.duration_ms
    for node in (each for each in nodes if each.pool == bundle.pool_of(replica)):
        cards = itertools.combinations(
            [card.index for card in node.gpus], needs.whole_cards or bool(needs.gpu_share_milli)
        )
        for gpus, cores in itertools.product(cards, itertools.combinations(range(node.cores), needs.cores)):
            yield Booking(
                serial=0,
                job=job.job_name,
                instance=0,
                replica=replica,
                node_id=node.node_id,
                from_ms=from_ms,
                to_ms=to_ms,
                capacity_milli=needs.capacity_milli,
                cores=cores,
                ports=needs.ports,
                gpus=gpus,
                gpu_share_milli=needs.gpu_share_milli,
            )


async def _undelivered(cluster: Cluster) -> list[str]:
    store, faults = cluster.store, []
    if missing := store.events.keys() - cluster.weather.network.stream.keys():
        faults.append(f"{len(missing)} batch(es) of committed events never reached the stream")
    if await store.unsent(0):
        faults.append("the outbox is not empty")
    for service in dict.fromkeys(replica.service for replica in cluster.replicas):
        due = await store.due(service, {node.pool for node in cluster.inventory.values()}, 10)
        faults += [f"the {service} has not looked at {work.name}" for work in due.work]
    return faults + [f"dead letter: {letter}" for letter in store.all(DeadLetter).values()]
