"""The configurations in deploy/, running: three NATS servers, three of Redis and three Sentinels, all behind TLS."""

import json
import re
import secrets
from pathlib import Path

import redis
import trustme

from callsheet.cli.local.packages import NATS, REDIS, find_program
from callsheet.cli.local.program import Program
from callsheet.cli.local.servers import LOOPBACK
from tests.support.site import Site, until

DEPLOY = Path(__file__).parents[2] / "deploy"
NATS_SERVERS = ("nats-0", "nats-1", "nats-2")
REDIS_SERVERS = ("redis-0", "redis-1", "redis-2")
SENTINELS = ("sentinel-0", "sentinel-1", "sentinel-2")


class Secured:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.ports = {name: site.new_port() for name in (*NATS_SERVERS, *REDIS_SERVERS, *SENTINELS)}
        roles = ("service", "operator", "viewer", "agent", "edge-1", "route", "redis", "sentinel")
        self.passwords = {role: f"pw{secrets.token_hex(12)}" for role in roles}
        self.files = _certificates(site.folder)
        self._add_nats()
        self._add_redis()
        sentinels = ",".join(f"{LOOPBACK}:{self.ports[name]}" for name in SENTINELS)
        site.variables |= self.role("service") | {
            "CALLSHEET_REDIS_URL": f"rediss+sentinel://:{self.passwords['redis']}@{sentinels}/callsheet",
            "CALLSHEET_REDIS_SENTINEL_PASSWORD": self.passwords["sentinel"],
            "CALLSHEET_REDIS_WAIT_REPLICAS": "1",
            **{f"CALLSHEET_{server}_{name}": path for server in ("NATS", "REDIS") for name, path in self.files.items()},
        }

    def role(self, user: str, password: str | None = None) -> dict[str, str]:
        first, *others = (f"{LOOPBACK}:{self.ports[name]}" for name in NATS_SERVERS)
        hosts = [f"{user}:{password or self.passwords[user]}@{first}", *others]
        return {"CALLSHEET_NATS_URL": ",".join(f"tls://{host}" for host in hosts)}

    def redis(self, name: str) -> redis.Redis:
        """A server of Redis, or a Sentinel."""
        ca, cert, key = self.files.values()
        password = self.passwords[name.partition("-")[0]]
        return redis.Redis(
            LOOPBACK, self.ports[name], password=password, ssl=True, ssl_ca_certs=ca, ssl_certfile=cert, ssl_keyfile=key
        )

    def master(self) -> str:
        with self.redis(SENTINELS[0]) as sentinel:
            port = sentinel.sentinel_master("callsheet")["port"]
        return next(name for name in REDIS_SERVERS if self.ports[name] == port)

    async def start(self) -> None:
        await self.site.start(*NATS_SERVERS, *REDIS_SERVERS)
        with self.redis(REDIS_SERVERS[0]) as master:
            await until(lambda: str(master.info("replication")).count("online") == 2)
        await self.site.start(*SENTINELS)

    def sentinels_know_all(self) -> bool:
        return all(self.site.log(name).count("+sentinel sentinel") >= 2 for name in SENTINELS)

    def _add_nats(self) -> None:
        route_ports = [self.site.new_port() for _ in NATS_SERVERS]
        routes = [f"nats://route:{self.passwords['route']}@{LOOPBACK}:{port}" for port in route_ports]
        passwords = {f"{role.upper().replace('-', '_')}_PASSWORD": each for role, each in self.passwords.items()}
        for name, route_port in zip(NATS_SERVERS, route_ports, strict=True):
            own = {
                "NAME": name,
                "LISTEN": f"{LOOPBACK}:{self.ports[name]}",
                "CLUSTER_LISTEN": f"{LOOPBACK}:{route_port}",
                "STORE_DIR": str(self.site.folder / name),
                "ROUTES": routes,
            }
            variables = {f"NATS_{key}": json.dumps(value) for key, value in (own | self.files | passwords).items()}
            argv = (find_program(NATS) or NATS, "-c", str(DEPLOY / "nats" / "cluster.conf"))
            self.site.programs[name] = Program(name, argv, re.compile("Server is ready"), variables=variables)

    def _add_redis(self) -> None:
        for name in (*REDIS_SERVERS, *SENTINELS):
            folder, kind = self.site.folder / name, name.partition("-")[0]
            text = (DEPLOY / "redis" / f"{kind}.conf").read_text()
            if name in REDIS_SERVERS[1:]:
                text = text.replace("# replicaof", "replicaof")
            values = self.files | {
                "BIND_ADDRESS": LOOPBACK,
                f"{kind.upper()}_PORT": self.ports[name],
                "DATA_DIR": folder,
                "MASTER_HOST": LOOPBACK,
                "MASTER_PORT": self.ports[REDIS_SERVERS[0]],
                "REDIS_PASSWORD": self.passwords["redis"],
                "SENTINEL_PASSWORD": self.passwords["sentinel"],
            }
            for word, value in values.items():
                text = text.replace(word, str(value))
            folder.mkdir()
            (folder / "server.conf").write_text(text)
            argv = (find_program(REDIS) or REDIS, "./server.conf", *["--sentinel"] * (kind == "sentinel"))
            self.site.programs[name] = Program(name, argv, re.compile(r"Ready to accept|\+monitor"), folder)


def _certificates(folder: Path) -> dict[str, str]:
    """One certificate serves every server and every client."""
    authority = trustme.CA()
    issued = authority.issue_cert(LOOPBACK)
    blobs = {"CA_FILE": authority.cert_pem, "CERT_FILE": issued.cert_chain_pems[0], "KEY_FILE": issued.private_key_pem}
    for name, blob in blobs.items():
        blob.write_to_path(folder / f"{name.lower()}.pem")
    return {name: str(folder / f"{name.lower()}.pem") for name in blobs}
