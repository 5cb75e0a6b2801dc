"""The calendar."""

from callsheet.client.calendar import Entry
from callsheet.json_views.values import Json, utc


def entry_json(entry: Entry) -> Json:
    return {
        "bundleId": entry.status.bundle_id,
        "status": entry.certainty,
        "start": utc(entry.start_ms),
        "stop": utc(entry.stop_ms),
        "pool": entry.status.pool,
        "queue": entry.status.queue,
        "nodes": entry.nodes,
    }
