"""Logs as one JSON object a line, on standard error."""

import json
import logging
from typing import Any

from callsheet.model.units import format_time
from callsheet.telemetry.tracing import trace_id


def fields(trace: str = "", **values: Any) -> dict[str, Any]:
    """For `extra=`: adds the values, and the id of the traceparent `trace`, to a log line."""
    if found := trace_id(trace):
        values["trace_id"] = found
    return {"fields": values}


class _JsonLines(logging.Formatter):
    def __init__(self, service_name: str) -> None:
        super().__init__()
        self._service_name = service_name

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": format_time(int(record.created * 1000)),
            "level": record.levelname.lower(),
            "service": self._service_name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def configure_logs(service_name: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(service_name))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("callsheet").setLevel(level.upper())
