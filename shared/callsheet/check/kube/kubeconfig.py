"""Finds a context in the kubeconfig as kubectl does, and makes an HTTP client with its TLS settings and credentials."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import msgspec
import yaml
from lightkube import ConfigError, KubeConfig
from lightkube.config import client_adapter

from callsheet.errors import InvalidInput
from callsheet.model.findings import suggest

_TIMEOUT = httpx2.Timeout(120, connect=10)
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}

Entry = dict[str, Any]


class Access(NamedTuple):
    context: str
    server: str
    """Without any credentials."""
    namespace: str
    http: httpx2.Client
    tls_server_name: str | None
    verified: bool


def open_context(name: str | None) -> Access:
    """Raises `InvalidInput`. No message repeats a value of the file, which may be a secret."""
    current, entries = _merged()
    name = name or current
    if not name:
        raise InvalidInput("the kubeconfig has no current context; choose one with --context")
    context = _entry(entries, "context", name)
    cluster = _entry(entries, "cluster", str(context.get("cluster")))
    user = _entry(entries, "user", str(context["user"])) if context.get("user") else {}
    try:
        server = httpx2.URL(cluster.get("server") or "")
        if not server.host:
            raise ConfigError("its cluster has no server")
        single = KubeConfig.from_dict(
            {
                "clusters": [{"name": name, "cluster": cluster}],
                "users": [{"name": name, "user": _for_lightkube(user)}],
                "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            }
        ).get(name)
        assert single is not None
        http = client_adapter.Client(single, client_adapter.ConnectionParams(_TIMEOUT, proxy=cluster.get("proxy-url")))
    except (ConfigError, msgspec.ValidationError, httpx2.InvalidURL, OSError, TypeError, ValueError) as error:
        raise InvalidInput(f"context {name} of the kubeconfig cannot be used: {error}") from None
    has_authority = bool(single.cluster.certificate_auth or single.cluster.certificate_auth_data)
    return Access(
        context=name,
        server=f"{server.scheme}://{server.netloc.decode()}",
        namespace=str(context.get("namespace") or "default"),
        http=http,
        tls_server_name=cluster.get("tls-server-name"),
        verified=server.scheme == "https" and (has_authority or not single.cluster.insecure),
    )


def _entry(entries: dict[str, dict[str, Entry]], kind: str, name: str) -> Entry:
    if name not in entries[kind]:
        hint = f"; {suggest(name, entries[kind])}" if entries[kind] else ""
        raise InvalidInput(f"the kubeconfig has no {kind} {name!r}{hint}")
    return entries[kind][name]


def _merged() -> tuple[str | None, dict[str, dict[str, Entry]]]:
    """The current context, and the entries by kind and name. Of several files, the first to name a thing wins."""
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [path for name in listed.split(os.pathsep) if name and (path := Path(name).expanduser()).exists()]
    if not paths:
        raise InvalidInput(f"there is no kubeconfig at {listed}; set KUBECONFIG, or read a saved dump with -f")
    current = None
    entries: dict[str, dict[str, Entry]] = {kind: {} for kind in _SECTIONS.values()}
    for path in paths:
        try:
            config = yaml.safe_load(path.read_bytes()) or {}
            current = current or config.get("current-context")
            for section, kind in _SECTIONS.items():
                for each in config.get(section) or ():
                    entries[kind].setdefault(str(each["name"]), _anchored(each.get(kind) or {}, path.absolute().parent))
        except OSError as error:
            raise InvalidInput(f"cannot read the kubeconfig {path}: {error.strerror}") from None
        except (yaml.YAMLError, AttributeError, KeyError, TypeError):
            raise InvalidInput(f"{path} is not a valid kubeconfig; `kubectl config view` says why") from None
    return str(current) if current else None, entries


def _anchored(entry: Entry, folder: Path) -> Entry:
    """Relative paths count from the file that holds them."""
    entry = entry | {key: str(folder / entry[key]) for key in _PATHS if entry.get(key)}
    if "/" in (command := (entry.get("exec") or {}).get("command", "")):
        entry["exec"] = entry["exec"] | {"command": str(folder / command)}
    return entry


def _for_lightkube(user: Entry) -> Entry:
    """It knows neither v1 of the credential plugins, which answer as v1beta1 does, nor OIDC's saved token."""
    match user:
        case {"exec": {"apiVersion": version} as plugin}:
            request = json.dumps({"apiVersion": version, "kind": "ExecCredential", "spec": {"interactive": False}})
            variables = [*(plugin.get("env") or ()), {"name": "KUBERNETES_EXEC_INFO", "value": request}]
            return user | {"exec": {**plugin, "apiVersion": "client.authentication.k8s.io/v1beta1", "env": variables}}
        case {"auth-provider": {"config": {"id-token": token}}}:
            return {"token": token} | user
    return user
