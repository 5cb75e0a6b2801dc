"""One trace from the client to the launch, through real processes that export by OTLP."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.builders import a_bundle, a_command
from tests.support.live import callsheet, up


@contextlib.contextmanager
def receiver():
    """Yields its URL, and a list that fills with each span and its service."""
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            for batch in request.resource_spans:
                (service,) = (
                    each.value.string_value for each in batch.resource.attributes if each.key == "service.name"
                )
                spans.extend((service, span) for scope in batch.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", spans
        finally:
            server.shutdown()


def test_one_trace_crosses_every_service_for_a_bundle_that_starts_later(tmp_path):
    bundle = a_bundle(capacity=0.1, launch=a_command(), startDateTime="+3s", duration="2s")
    with receiver() as (url, spans):
        # With a short hand-over, the trace must cross the scheduler's timer to reach the agent.
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "NO_PROXY": "127.0.0.1", "CALLSHEET_HANDOVER": "1s"}
        with up(tmp_path, "--agent", env=env) as live:
            ran = callsheet("--data-dir", live.data_dir, "apply", "-f", "-", stdin=json.dumps(bundle), env=env)
            assert ran.code == 0, ran.err
            assert live.run("wait", "show", "--for", "completed").code == 0
            trace_id = live.json("describe", "show")[1]["traceId"]

    by_id = {span.span_id: (service, span) for service, span in spans}
    (launch,) = (span for _, span in spans if span.name == "launch")
    chain = [by_id[launch.span_id]]
    while parent := chain[0][1].parent_span_id:
        chain.insert(0, by_id[parent])
    services = ["callsheet-client", "validator", "placer", "scheduler", "bundle-lifecycle", "agent"]
    assert [service for service, _ in chain] == services
    assert {span.trace_id.hex() for _, span in chain} == {trace_id}
    assert [by_id[link.span_id][0] for link in dict(chain)["placer"].links] == ["inventory-aggregator"]

    logs = "".join(path.read_text() for path in (live.data_dir / "logs").iterdir())
    lines = [json.loads(line) for line in logs.splitlines() if line.startswith("{")]
    assert {line["service"] for line in lines if line.get("trace_id") == trace_id} == set(services[1:])
