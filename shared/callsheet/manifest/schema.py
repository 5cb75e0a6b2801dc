"""Manifests as a JSON Schema, for editors. It knows keys and forms; only `validate` knows the rules between them."""

from callsheet.manifest.schema_forms import (
    AMOUNT,
    DURATION,
    FLAG,
    MEMORY,
    NAME,
    TEXT,
    TEXTS,
    TIME,
    WHOLE,
    Schema,
    choice,
    either,
    list_of,
    mapping,
    mappings,
    ref,
    spellings_of,
)
from callsheet.model.bundle import Affinity, Band, OnNodeLost, Sharing
from callsheet.model.capabilities import WELL_KNOWN
from callsheet.model.launch import LaunchKind, ParameterType, Restart
from callsheet.model.pool import Strategy
from callsheet.model.script import Action

_KIND = (TEXT, "What this document describes.")
_ZONE = (TEXT | {"examples": ["Europe/London"]}, "An IANA zone, for the local times in this document.")
_WORDS = list_of({"type": [*TEXT["type"], "null"]})
_CAPABILITY_NAME = (TEXT | {"examples": sorted(WELL_KNOWN)}, "The capability. Any name works.")
_AMOUNTS = {"type": "object", "additionalProperties": MEMORY}

_REQUIREMENTS = mapping(
    "requiredCapacity",
    requiredCapacity=(AMOUNT, "An amount of the node's capacity."),
    requiredCores=(WHOLE, "Cores for this job alone. Its process is pinned to them."),
    requiredMemory=(MEMORY, "Bytes, or a quantity such as 4Gi."),
    requiredPorts=(list_of(TEXT), "Ports that no other job on the node may hold, such as 9000/udp."),
    requiredGpuCapacity=(AMOUNT, "A share of one card, in the unit of the card's totalCapacity."),
    requiredGpuModel=(list_of(TEXT), "The card's model, or a list to choose from."),
    requiredCapabilities=(
        mappings(
            mapping(
                "name",
                name=_CAPABILITY_NAME,
                count=(WHOLE, "How many. Default: 1."),
                attributeMatches=(TEXTS, "Attributes that the node's entry must have."),
            )
        ),
        "Capture inputs and the like. For whole cards, ask for norsk.io/nvidia-gpu.",
    ),
    priorityBand=(choice(Band), "Default: silver. The bundle takes the highest among its jobs."),
)
_TEMPLATE_ID = {"name": (NAME, "The template's name."), "version": (NAME, "The template's version.")}
_READY_CHECK = mapping(
    **dict.fromkeys(("tcp", "port", "tcpPort"), (WHOLE, "A port that accepts connections.")),
    **dict.fromkeys(("http", "path", "httpPath"), (TEXT, "A path on that port that answers 200 to 399.")),
    command=(_WORDS, "A command that exits 0."),
)
_LAUNCH = mapping(
    kind=(choice(LaunchKind), "May be left out: the other fields imply it."),
    command=(_WORDS, "The program and its arguments. No shell is involved."),
    image=(TEXT, "The container's image."),
    args=(_WORDS, "The container's arguments."),
    volumes=(list_of(TEXT), "The container's volumes, such as /srv/cache:/cache."),
    ports=(list_of(TEXT), "The container's ports, such as 8080:80. The host's are booked."),
    ref=(either(mapping("name", "version", **_TEMPLATE_ID), {"type": "string", "pattern": "@"}), "A ProductTemplate."),
    parameters=(TEXTS, "Values for the template's parameters."),
    env=(TEXTS, "Environment variables. ${secret:NAME} is filled in on the node."),
    tags=(TEXTS, "Your own notes."),
    restart=(choice(Restart), "Default: always for a job with a stop time, else onFailure."),
    stopGrace=(DURATION, "How long it has to exit before it is killed. Default: 10s."),
    readyCheck=(either(_READY_CHECK, WHOLE), "When it counts as ready. Default: once started."),
    startDateTime=(TIME, "This job's own start."),
    stopDateTime=(TIME, "This job's own stop."),
)
_REPLACEABLE = {
    "requirements": (ref("requirements"), "What each instance holds."),
    "nodeSelector": (TEXTS, "Labels that the node must have. nodeId, az and cloud match those fields."),
    "launch": (ref("launch"), "What it runs. Without one, it only holds its resources."),
}
_ELASTIC = mapping("max", min=(WHOLE, "Always booked. Default: 1."), max=(WHOLE, "As far as the pool has room."))
_JOB = mapping(
    "jobName",
    "requirements",
    jobName=(NAME, "A name that is unique in the bundle."),
    instances=(either(WHOLE, _ELASTIC), "A number, or min and max for an elastic job. Default: 1."),
    **_REPLACEABLE,
    coLocateWith=(list_of(NAME), "Jobs that share its node."),
    separateFrom=(list_of(NAME), "Jobs that stay off its node. Its own name spreads its instances."),
    backup=(either(mapping(**_REPLACEABLE), FLAG), "What differs in the backup replica, or false to stay out of it."),
)
_CONTENT = {
    "kind": _KIND,
    "pool": (NAME, "The pool to book in. Default: default."),
    "queue": (NAME, "The queue to charge."),
    "jobs": (mappings(ref("job")) | {"minItems": 1}, "They are booked together or not at all."),
    "intraReplicaPlacement": (
        mapping(
            sameNodeDefault=(FLAG, "Put every job that has no separateFrom on one node."),
            sameAz=(either(choice(Affinity), {"const": False}), "Keep a replica in one zone. Default: soft."),
        ),
        "How the jobs of one replica stand to each other.",
    ),
    "resiliencePolicy": (
        mapping(
            pool=(NAME, "The pool for the backup. Default: the bundle's."),
            sameNode=(choice(Sharing), "Whether the replicas may share a node. Default: forbid."),
            sameAz=(choice(Sharing), "Whether they may share a zone. Default: allow."),
            sameCloud=(choice(Sharing), "Whether they may share a cloud. Default: allow."),
            allowDegraded=(FLAG, "Book the primary even while the backup has no room."),
        ),
        "If present, a backup replica runs beside the primary.",
    ),
    "onNodeLost": (choice(OnNodeLost), "What becomes of a job on a silent node. Default: replace."),
}
_GPU = mapping(
    index=(WHOLE, "Default: its position."),
    model=(TEXT, "Such as L4."),
    totalCapacity=(AMOUNT, "In a unit of your choice. Default: 1."),
)
_CAPABILITY = mapping(
    "name",
    name=_CAPABILITY_NAME,
    count=(WHOLE, "Default: the number of ids, or 1."),
    attributes=(TEXTS, "What attributeMatches compares with."),
    ids=(list_of(TEXT), "The devices' names, which jobs are told."),
)
_NODE = {
    "kind": _KIND,
    "nodeId": (NAME, "Its name."),
    "pool": (NAME, "Its pool. Naming a pool creates it."),
    "az": (TEXT, "Its zone."),
    "cloud": (TEXT, "Its cloud."),
    "address": (TEXT, "Where its jobs are reached."),
    "labels": (TEXTS, "Texts for nodeSelector."),
    "totalCapacity": (AMOUNT, "In a unit of your choice."),
    "utilizationCap": (AMOUNT | {"maximum": 1}, "The part of totalCapacity that can be booked. Default: 1."),
    "totalCores": (WHOLE, "Cores that can be pinned."),
    "coreIds": (list_of(WHOLE), "Which CPUs those cores are."),
    "totalMemory": (MEMORY, "Bytes, or a quantity such as 128Gi."),
    "gpus": (mappings(_GPU), "Its cards."),
    "capabilities": (mappings(_CAPABILITY), "Capture inputs and the like."),
    "cordoned": (FLAG, "Take no new bookings."),
}
_PARAMETER = {
    "type": (choice(ParameterType, "str", "int", "float", "bool"), "Default: string."),
    "default": (TEXT, "Without one, each job must give a value."),
}
_KINDS = {
    "Bundle": mapping(
        "bundleId",
        "jobs",
        bundleId=(NAME, "Its name."),
        timeZone=_ZONE,
        startDateTime=(TIME, "RFC 3339, a local time in timeZone, or +10m from the first submission. Default: now."),
        stopDateTime=(TIME, "When it stops. Default: never."),
        duration=(DURATION, "In place of stopDateTime: how long it runs once it has started."),
        **_CONTENT,
    ),
    "Series": mapping(
        *("seriesId", "startDateTime", "rrule", "duration", "bundle"),
        kind=_KIND,
        seriesId=(NAME, "Its bundles are named SERIESID-YYYYMMDDTHHMM."),
        timeZone=_ZONE,
        startDateTime=(TIME, "When the rule begins, which gives the time of day."),
        rrule=(TEXT | {"examples": ["FREQ=WEEKLY;BYDAY=MO,FR"]}, "An RFC 5545 rule."),
        except_=(list_of(TEXT), "Local dates to leave out."),
        duration=(DURATION, "The length of each occurrence."),
        horizon=(DURATION, "How far ahead occurrences are booked. Default: 30d."),
        bundle=(mapping("jobs", **_CONTENT), "What each occurrence books."),
    ),
    # An agent's node file needs no more than its kind.
    "Node": mapping(**_NODE),
    "Pool": mapping(
        "name",
        kind=_KIND,
        name=(NAME, "Its name."),
        strategy=(choice(Strategy), "pack keeps large gaps, and spread evens out the load. Default: pack."),
        preemptibleBands=(list_of(choice(Band)), "The bands whose bookings can be displaced. Default: bronze."),
        maxLoad=(AMOUNT | {"maximum": 1}, "How full elastic jobs may make the pool. Default: 0.97."),
        minRunTime=(DURATION, "Preemptible work runs at least this long. Default: 0s."),
        holdAfter=(DURATION, "Once a bundle has waited this long, room is held for it. Default: 15m."),
        nodeProfiles=(
            mappings(mapping("totalCapacity", name=(NAME, "The profile's name."), **_NODE)),
            "The shapes that its nodes come in. A job that fits none is refused.",
        ),
    ),
    "Queue": mapping(
        "name",
        kind=_KIND,
        name=(NAME, "Its name."),
        cohort=(NAME, "Queues of one cohort lend each other what they leave unused."),
        quota=(_AMOUNTS, "By resource: gpu, capacity, cores, memory or a capability's name."),
        borrowingLimit=(_AMOUNTS, "How far it may go over its quota. Default: no limit."),
        lendingLimit=(_AMOUNTS, "How much of its quota others may use. Default: all."),
        slack=(FLAG, "It only lends, and lends less by whatever is cordoned or lost."),
    ),
    "ProductTemplate": mapping(
        *("name", "version", "launch"),
        kind=_KIND,
        **_TEMPLATE_ID,
        parameters=(
            either(
                mappings(mapping("name", name=(NAME, "What ${NAME} in the launch stands for."), **_PARAMETER)),
                {"type": "object", "additionalProperties": either(mapping(**_PARAMETER), {"type": "null"})},
            ),
            "A list, or a mapping by name.",
        ),
        launch=(ref("launch"), "A command or a container, with ${NAME} for each parameter."),
    ),
    "Event": mapping(
        "at",
        "action",
        kind=_KIND,
        timeZone=_ZONE,
        at=(TIME, "When it happens in a simulation. +10m counts from --start."),
        action=(choice(Action), "What happens."),
        nodeId=(NAME, "For nodeDown, nodeUp, cordon, uncordon and drain."),
        bundleId=(NAME, "For delete and extend."),
        by=(DURATION, "For extend."),
        force=(FLAG, "For drain: also move running jobs that have a stop time."),
        manifest=(ref("document"), "For apply."),
    ),
}


def json_schema() -> Schema:
    by_kind = [
        {"if": {"required": ["kind"], "properties": {"kind": spellings_of([kind])}}, "then": ref(kind)}
        for kind in _KINDS
    ]
    document = {"type": "object", "required": ["kind"], "properties": {"kind": choice(_KINDS)}, "allOf": by_kind}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Callsheet manifest",
        **either(ref("document"), mappings(ref("document")), {"type": "null"}),
        "definitions": {"document": document, **_KINDS, "job": _JOB, "requirements": _REQUIREMENTS, "launch": _LAUNCH},
    }
