"""deploy/kubernetes, by the steps in docs/deploy.md: in a real API server, and as local processes. No pod runs."""

import configparser
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from callsheet.cli.local.servers import LOOPBACK
from callsheet.kit.discovery import service_names
from callsheet.model.records import NodeRecord
from callsheet.settings import load_settings
from callsheet.store.redis_store import RedisStore
from tests.support.containers import ROOT, Container, Containers
from tests.support.documented import blocks_in, commands_in
from tests.support.kube_server import PROGRAMS, kube_server
from tests.support.site import a_site, until

pytestmark = pytest.mark.skipif(not (PROGRAMS / "kubectl").exists(), reason="run `make kube-server` first")

NATS, REDIS, SENTINELS = ([f"{name}-{number}" for number in range(3)] for name in ("nats", "redis", "sentinel"))
READY_LINES = {"nats": "Server is ready", "redis": "Ready to accept", "sentinel": r"\+monitor"}
IMAGE = "registry.example.com/callsheet:0.1.0"


def shell(command, clone, **variables):
    environment = {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", "HOME": str(clone), **variables}
    done = subprocess.run(["sh", "-c", command], cwd=clone, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), command
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    (shutil.copytree(ROOT / "deploy", folder / "deploy") / "mine").mkdir()
    (folder / "deploy" / "mine" / "kustomization.yaml").write_text(blocks_in("deploy.md", "yaml")[0])
    shell(*commands_in("deploy.md", "sh deploy/credentials.sh"), folder)
    return folder


@pytest.fixture(scope="module")
def objects(clone):
    built = yaml.safe_load_all(shell("kubectl kustomize deploy/mine", clone))
    return {(each["kind"], each["metadata"]["name"]): each for each in built}


def test_every_service_has_its_own_deployment_budget_and_autoscaler(objects):
    for name in service_names():
        deployment = objects["Deployment", f"callsheet-{name}"]["spec"]
        assert deployment["selector"]["matchLabels"]["app.kubernetes.io/component"] == name
        assert deployment["template"]["spec"]["containers"][0]["image"] == IMAGE
        assert objects["PodDisruptionBudget", f"callsheet-{name}"]["spec"]["selector"] == deployment["selector"]
        target = objects["HorizontalPodAutoscaler", f"callsheet-{name}"]["spec"]["scaleTargetRef"]
        assert target["name"] == f"callsheet-{name}"
    gateways = objects["Deployment", "callsheet-gateway"]["spec"]["selector"]["matchLabels"]
    assert objects["Service", "callsheet-gateway"]["spec"]["selector"] == gateways


def test_a_real_api_server_accepts_the_manifests(clone, objects, tmp_path):
    with kube_server(tmp_path) as server:
        access = {"KUBECONFIG": str(server.kubeconfig(tmp_path / "admin"))}
        *preparations, apply = commands_in("deploy.md", "kubectl")
        preparations.append("kubectl label namespace callsheet pod-security.kubernetes.io/warn=restricted")
        shell(" && ".join(preparations), clone, **access)
        accepted = shell(f"{apply} --dry-run=server --validate=strict 2>&1", clone, **access)
    assert accepted.count("(server dry run)") == len(objects)
    [warning] = re.findall("Warning.*", accepted)
    assert 'would violate PodSecurity "restricted:latest": host namespaces' in warning  # The agent's.


def define(pods, name, pod, spec, container, objects, clone):
    """`name` is the process's. Secrets are the folders that the docs make them from."""
    own = pods.site.folder / pod["metadata.name"]
    folders = {volume["name"]: own / volume["name"] for volume in container["volumeMounts"]}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    for volume in (each for each in spec["volumes"] if each["name"] in folders):
        if "secret" in volume:
            folders[volume["name"]] = clone / "credentials" / volume["secret"]["secretName"].removeprefix("callsheet-")
        elif "configMap" in volume:
            for file, text in objects["ConfigMap", volume["configMap"]["name"]]["data"].items():
                (folders[volume["name"]] / file).write_text(text)
    environment = {}

    def expanded(text):
        return re.sub(r"\$\((\w+)\)", lambda found: environment[found[1]], text)

    for each in container.get("env", ()):
        field = each.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
        environment[each["name"]] = pod[field] if field else expanded(each["value"])
    mounts = {each["mountPath"]: folders[each["name"]] for each in container["volumeMounts"]}
    argv = list(map(expanded, [*container.get("command", ["callsheet"]), *container.get("args", ())]))
    pods.add(name, Container(pod["host"], mounts, environment), argv, READY_LINES.get(container["name"], "^ready"))
    return argv


@pytest.fixture
def pods(clone, objects, tmp_path):
    with a_site(tmp_path) as site:
        pods = Containers(site, [f"{pod}.{pod.partition('-')[0]}" for pod in (*NATS, *REDIS)])
        for name in (*NATS, *REDIS):
            group, _, number = name.partition("-")
            spec = objects["StatefulSet", group]["spec"]["template"]["spec"]
            for container in spec["containers"]:
                pod = {"metadata.name": name, "host": f"{name}.{group}"}
                define(pods, f"{container['name']}-{number}", pod, spec, container, objects, clone)
        for name in ("inventory-aggregator", "bundle-lifecycle"):
            spec = objects["Deployment", f"callsheet-{name}"]["spec"]["template"]["spec"]
            pod = {"metadata.name": name, "host": name, "metadata.labels['app.kubernetes.io/component']": name}
            define(pods, name, pod, spec, spec["containers"][0], objects, clone)
        for role in ("service", "agent"):
            pods.localize_file(clone / "credentials" / role / "env", "nats-0.nats")
        yield pods


def define_agents(pods, objects, clone):
    """The DaemonSet's, after its init container; and the systemd unit's, with the files that the docs copy."""
    spec = objects["DaemonSet", "callsheet-agent"]["spec"]["template"]["spec"]
    pod = {"metadata.name": "agent", "host": "agent"}
    init = define(pods, "init", pod, spec, spec["initContainers"][0], objects, clone)
    assert pods.execute("init", [word.replace("chown 999", "test -d") for word in init]).returncode == 0
    assert (pods.all["init"].mounts["/var/lib/callsheet"] / "env").exists()
    define(pods, "agent", pod, spec, spec["containers"][0], objects, clone)

    unit = configparser.ConfigParser()
    unit.read(ROOT / "deploy" / "systemd" / "callsheet-agent.service")
    state = pods.site.folder / "state"
    [copy] = commands_in("deploy.md", "install -m 600")
    shell(f"mkdir {state} && " + copy.replace("-o callsheet ", "").replace("/var/lib/callsheet", str(state)), clone)
    with (state / "node.yaml").open("a") as node:
        node.write("nodeId: bare-metal\n")
    program, *arguments = unit["Service"]["ExecStart"].split()
    environment = dict([unit["Service"]["Environment"].split("=")])
    pods.add("unit", Container("unit", {"/var/lib/callsheet": state}, environment), [Path(program).name, *arguments])


async def test_the_pods_commands_make_a_cluster_that_agents_join_and_that_remembers_a_failover(pods, objects, clone):
    site = pods.site
    define_agents(pods, objects, clone)
    await site.start(*NATS, *REDIS, *SENTINELS)
    for container in objects["StatefulSet", "redis"]["spec"]["template"]["spec"]["containers"]:
        assert pods.execute(f"{container['name']}-1", container["readinessProbe"]["exec"]["command"]).returncode == 0
    await pods.start("inventory-aggregator", "bundle-lifecycle")
    await pods.start("agent", "unit")
    assert site.probe("agent", "/readyz") == (200, "ready\n")
    assert [await site.stop(name) for name in ("agent", "unit")] == [0, 0]
    site.kill("inventory-aggregator", "bundle-lifecycle", *NATS)

    await until(lambda: all(site.log(name).count("+sentinel sentinel") >= 2 for name in SENTINELS))
    await until(lambda: all("+slave" in site.log(name) for name in SENTINELS))
    site.kill("redis-0")
    await until(lambda: all("+switch-master" in site.log(name) for name in SENTINELS))
    port = re.search(rf"\+switch-master .* {LOOPBACK} (\d+)$", site.log("sentinel-0"), re.MULTILINE)[1]
    [master] = (name for name in REDIS if pods.address(f"{name}.redis", 6379).endswith(port))
    assert [await site.stop(name) for name in SENTINELS] == [0, 0, 0]  # Each saves its file just after that line.
    site.kill(*REDIS[1:])
    await site.start(*REDIS, *SENTINELS)
    assert "Connecting to MASTER" not in site.log(master)
    assert all(f"+monitor master callsheet {LOOPBACK} {port}" in site.log(name) for name in SENTINELS)
    store = await until(lambda: RedisStore.connect(load_settings({"data_dir": clone / "credentials" / "service"}, {})))
    assert len((await store.read(follow={NodeRecord: 0})).changed) == 2
    await store.close()
