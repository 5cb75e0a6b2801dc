"""What it takes to scale elastic jobs: how full their pools are, and how far each job has grown."""

from callsheet.model.base import Model


class Gauge(Model):
    """One resource of one pool's reachable nodes, as of now. Amounts are as a quota counts them."""

    pool: str
    resource: str
    used: int
    limit: int
    """The pool's `maxLoad` of all that there is."""


class Draw(Model):
    pool: str
    resource: str
    amount: int


class ElasticJob(Model):
    bundle_id: str
    job: str
    min_instances: int
    max_instances: int
    instances: int
    draws: tuple[Draw, ...] = ()
    """The most that one more instance takes, in all replicas."""
    may_grow: bool = False
    """Its bundle is whole, and none of its instances has ended by itself."""


class ElasticLoad(Model):
    jobs: tuple[ElasticJob, ...] = ()
    """Those whose window is open, by band and then oldest first."""
    gauges: tuple[Gauge, ...] = ()
    """For all that those jobs draw on."""
    next_start_ms: int | None = None
    """When the next elastic job's window opens."""
    undecided: bool = False
    """The placer has requests in hand, so all this is about to change. The rest is then left empty."""


class AskElasticLoad(Model):
    pass


class Size(Model):
    bundle_id: str
    job: str
    instances: int


class Sizes(Model):
    sizes: tuple[Size, ...] = ()


class TrySizes(Model):
    options: tuple[Sizes, ...] = ()
    """Each is tried on its own."""


class SizesFit(Model):
    fits: tuple[bool, ...] = ()
