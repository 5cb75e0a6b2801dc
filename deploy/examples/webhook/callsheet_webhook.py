"""Posts to `WEBHOOK_URL` when a show starts, degrades or fails."""

import os
from datetime import UTC, datetime

import httpx2

from callsheet import Event, EventType, InvalidInput, Service, Subscription

URL = os.environ.get("WEBHOOK_URL", "")
if not URL.startswith(("http://", "https://")):
    raise InvalidInput("set WEBHOOK_URL to the http:// or https:// address to post to")

_http = httpx2.AsyncClient(timeout=10)
_NEWS = {
    EventType.BUNDLE_RUNNING: "is on air",
    EventType.BUNDLE_DEGRADED: "is degraded",
    EventType.BUNDLE_FAILED: "has failed",
}


async def notify(event: Event) -> None:
    body = {
        "id": f"{event.name}/{event.type}/{event.at_ms}",  # An event may come twice, and then has the same id.
        "type": event.type,
        "bundleId": event.name,
        "at": datetime.fromtimestamp(event.at_ms / 1000, UTC).isoformat(),
        "text": f"{event.name} {_NEWS[event.type]}. {event.message}".strip(),
    }
    response = await _http.post(URL, json=body)
    if not response.is_success:
        # Callsheet tries again. The error leaves out the URL, which is often a secret.
        raise RuntimeError(f"the webhook answered {response.status_code}")


SERVICE = Service("webhook", Subscription(_NEWS.keys(), notify))
