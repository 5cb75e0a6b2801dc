"""A real Jaeger gets a bundle's whole trace. This version predates OTLP, so the spans go to its Zipkin port."""

import re

import httpx2

from callsheet.cli.local.program import Program
from callsheet.cli.local.servers import LOOPBACK
from tests.support.builders import a_bundle
from tests.support.containers import TOOLS, needs_tools
from tests.support.live import write_manifests
from tests.support.site import SERVICES, a_site, until

pytestmark = needs_tools

LISTENERS = (
    *("admin.http", "collector.grpc-server", "collector.http-server", "collector.zipkin"),
    *("http-server", "query.grpc-server", "query.http-server"),
)
UDP_LISTENERS = ("jaeger-binary", "jaeger-compact", "zipkin-compact")


async def test_jaeger_shows_one_trace_from_the_client_to_the_launch(tmp_path):
    with a_site(tmp_path) as site, httpx2.Client(trust_env=False, timeout=60) as http:
        addresses = {name: f"{LOOPBACK}:{site.new_port()}" for name in LISTENERS}
        flags = [f"--{name}.host-port={address}" for name, address in addresses.items()]
        flags += [f"--processor.{name}.server-host-port={LOOPBACK}:{site.new_port()}" for name in UDP_LISTENERS]
        flags.append(f"--reporter.grpc.host-port={addresses['collector.grpc-server']}")
        argv = (str(TOOLS / "jaeger-all-in-one"), *flags)
        site.programs["jaeger"] = Program("jaeger", argv, re.compile('"status":"ready"'))
        site.add_single_servers()
        site.variables |= {
            "OTEL_TRACES_EXPORTER": "zipkin_json",
            "OTEL_EXPORTER_ZIPKIN_ENDPOINT": f"http://{addresses['collector.zipkin']}/api/v2/spans",
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "NO_PROXY": LOOPBACK,
        }
        site.add_callsheet()
        await site.start("nats", "redis", "jaeger")
        await site.start(*SERVICES, "fleet")
        assert (await site.run("apply", "-f", write_manifests(tmp_path / "show.json", a_bundle()))).code == 0
        async with await site.connect() as client:
            trace_id = (await client.describe("show")).trace_id

        def services_above_the_launch():
            traces = http.get(f"http://{addresses['query.http-server']}/api/traces/{trace_id}").json()["data"]
            spans = {span["spanID"]: span for trace in traces or () for span in trace["spans"]}
            span, chain = next((each for each in spans.values() if each["operationName"] == "launch"), None), []
            while span:
                chain.insert(0, traces[0]["processes"][span["processID"]]["serviceName"])
                span = spans.get(span["references"][0]["spanID"]) if span["references"] else None
            return chain

        whole = ["callsheet-client", "validator", "placer", "scheduler", "bundle-lifecycle", "agent"]
        await until(lambda: services_above_the_launch() == whole)
