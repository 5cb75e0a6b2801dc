"""Reads a running cluster, as far as the user may."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import quote

from callsheet.check.kube import objects
from callsheet.check.kube.api import Api, Refused
from callsheet.check.kube.dump import KUEUE_GROUP
from callsheet.check.kube.kubeconfig import Access, open_context
from callsheet.check.kube.objects import Cluster, Fields
from callsheet.check.kube.operator_config import PLACES
from callsheet.check.snapshot import Gap, Listed

F = TypeVar("F", bound=Fields)

_CORE = "/api/v1"
_KUEUE_VERSIONS = ("v1beta2", "v1beta1")
_KUEUE_LISTS = (Listed.CLUSTER_QUEUES, Listed.LOCAL_QUEUES, Listed.WORKLOADS)
_UNFINISHED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
_NAMESPACES_AT_ONCE = 8
_LEFT_OUT = "Figures and rules that need the list are left out."


class _Version(Fields, frozen=True):
    version: str = ""


class _Group(Fields, frozen=True):
    versions: tuple[_Version, ...] = ()


def read_live(context: str | None, *, kueue: bool) -> Cluster:
    """Nodes and pods; with `kueue` also the queues, the workloads and the operator's config."""
    access = open_context(context)
    with access.http:
        reader = _Reader(access)
        cluster = reader.cluster
        cluster.nodes = reader.read_list(objects.Node, _CORE, Listed.NODES)
        cluster.pods = reader.read_list(objects.Pod, _CORE, Listed.PODS, _UNFINISHED)
        if kueue:
            reader.read_config()
        if kueue and (root := reader.kueue_root()):
            cluster.cluster_queues = reader.read_list(objects.ClusterQueue, root, Listed.CLUSTER_QUEUES)
            cluster.local_queues = reader.read_list(objects.LocalQueue, root, Listed.LOCAL_QUEUES)
            cluster.workloads = reader.read_list(objects.Workload, root, Listed.WORKLOADS)
    return cluster


class _Reader:
    def __init__(self, access: Access) -> None:
        self.cluster = Cluster(f"context {access.context} ({access.server})")
        self._api = Api(access)
        self._own_namespace = access.namespace
        if not access.verified:
            self.cluster.warnings.append(f"the kubeconfig turns TLS verification off for {access.server}")

    def read_list(self, kind: type[F], root: str, listed: Listed, query: Mapping[str, str] | None = None) -> list[F]:
        try:
            return self._api.every(kind, f"{root}/{listed}", query)
        except Refused as error:
            self.cluster.gaps[listed] = _gap(listed, error)
            if error.status != HTTPStatus.FORBIDDEN or listed in (Listed.NODES, Listed.CLUSTER_QUEUES):
                return []
        return self._by_namespace(kind, root, listed, query)

    def read_config(self) -> None:
        for namespace, name in PLACES:
            try:
                path = f"{_CORE}/namespaces/{namespace}/configmaps/{name}"
                self.cluster.config_maps.append(self._api.get(objects.ConfigMap, path))
            except Refused as error:
                if error.status != HTTPStatus.NOT_FOUND:
                    cause = "it is forbidden" if error.status == HTTPStatus.FORBIDDEN else error
                    self.cluster.config_refusal = f"the operator's ConfigMap cannot be read: {cause}"

    def kueue_root(self) -> str | None:
        try:
            served = [each.version for each in self._api.get(_Group, f"/apis/{KUEUE_GROUP}").versions]
            cause = f"Kueue serves {', '.join(served)}, and only {' and '.join(_KUEUE_VERSIONS)} can be read"
        except Refused as error:
            absent = error.status == HTTPStatus.NOT_FOUND
            served, cause = [], "Kueue is not installed" if absent else f"Kueue cannot be found: {error}"
        for version in _KUEUE_VERSIONS:
            if version in served:
                return f"/apis/{KUEUE_GROUP}/{version}"
        advice = "Check that this is the cluster you mean. `callsheet top --kube` works without Kueue."
        self.cluster.gaps |= dict.fromkeys(_KUEUE_LISTS, Gap(cause, advice))
        return None

    def _by_namespace(self, kind: type[F], root: str, listed: Listed, query: Mapping[str, str] | None) -> list[F]:
        def attempt(namespace: str) -> list[F] | Refused:
            try:
                return self._api.every(kind, f"{root}/namespaces/{quote(namespace, safe='')}/{listed}", query)
            except Refused as error:
                return error

        namespaces = self._namespaces or [self._own_namespace]
        with ThreadPoolExecutor(_NAMESPACES_AT_ONCE) as pool:
            results = dict(zip(namespaces, pool.map(attempt, namespaces), strict=True))
        refusals = {namespace: each for namespace, each in results.items() if isinstance(each, Refused)}
        gap = self.cluster.gaps.pop(listed)
        if refusals or not self._namespaces:
            gap = next((_gap(listed, error) for error in refusals.values()), gap)
            unread = frozenset(refusals) if self._namespaces else None
            self.cluster.gaps[listed] = gap._replace(read=frozenset(results.keys() - refusals.keys()), unread=unread)
        return [item for each in results.values() if not isinstance(each, Refused) for item in each]

    @cached_property
    def _namespaces(self) -> list[str] | None:
        try:
            return [each.metadata.name for each in self._api.every(objects.Named, f"{_CORE}/namespaces")]
        except Refused:
            return None


def _gap(listed: Listed, error: Refused) -> Gap:
    if error.status == HTTPStatus.FORBIDDEN:
        return Gap(f"{listed} are forbidden to this user", f"{_LEFT_OUT} Ask for a ClusterRole that may list it.")
    return Gap(f"listing {listed} failed ({error})", f"{_LEFT_OUT} Try again, and check the API server's health.")
