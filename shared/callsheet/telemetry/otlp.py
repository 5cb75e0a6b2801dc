"""The OpenTelemetry SDK, set up from the standard variables. Slow to import, so only loaded to export."""

import os
from importlib.metadata import entry_points

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

from callsheet.errors import InvalidInput


def otlp_provider(service_name: str) -> TracerProvider:
    name = os.environ.get("OTEL_SERVICE_NAME") or service_name
    provider = TracerProvider(resource=Resource.create({"service.name": name, "service.namespace": "callsheet"}))
    provider.add_span_processor(BatchSpanProcessor(_exporter()))
    return provider


def _exporter() -> SpanExporter:
    variable = os.environ.get
    if (name := (variable("OTEL_TRACES_EXPORTER") or "otlp").lower()) != "otlp":
        return _installed_exporter(name)
    match variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or variable("OTEL_EXPORTER_OTLP_PROTOCOL") or "http/protobuf":
        case "http/protobuf":
            from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

            return over_http.OTLPSpanExporter()
        case "grpc":
            from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

            return over_grpc.OTLPSpanExporter()
        case other:
            raise InvalidInput(f"OTEL_EXPORTER_OTLP_PROTOCOL: {other!r} is neither http/protobuf nor grpc")


def _installed_exporter(name: str) -> SpanExporter:
    installed = entry_points(group="opentelemetry_traces_exporter")
    if name not in installed.names:
        raise InvalidInput(f"OTEL_TRACES_EXPORTER: {name!r} is not one of {', '.join(sorted(installed.names))}")
    exporter: SpanExporter = installed[name].load()()
    return exporter
