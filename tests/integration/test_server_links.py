"""How the store and the bus sign in to their servers, and follow them through changes."""

import asyncio
import base64
import json
import os
import re
import signal
import time

import nkeys
import pytest
import redis

from callsheet.bus.nats_bus import NatsBus
from callsheet.cli.local import servers
from callsheet.errors import InvalidInput, Unreachable
from callsheet.model.pool import Pool
from callsheet.model.requests import Done, Ping
from callsheet.store import redis_link
from callsheet.store.interface import Unit
from callsheet.store.redis_store import RedisStore
from callsheet.wire import routes
from tests.support.site import a_site, until


@pytest.fixture
def site(tmp_path):
    with a_site(tmp_path) as site:
        site.add_single_servers()
        yield site


async def write(store, name):
    stamp = (await store.read()).stamp
    return await store.commit("test", stamp, [Unit(writes={(Pool, name): Pool(name=name)})])


async def test_a_restart_starts_an_epoch_beyond_any_lost_write(site):
    await site.start("redis")
    store = await RedisStore.connect(site.settings())
    await write(store, "kept")
    log = next((site.folder / "redis").rglob("*.incr.aof"))
    before_the_loss = log.read_bytes()
    await write(store, "lost")
    old = (await store.read()).stamp
    site.kill("redis")
    log.write_bytes(before_the_loss)
    await site.start("redis")

    reading = await until(lambda: store.read(follow={Pool: 0}))
    assert [key for (_, key), _ in reading.changed] == ["kept"]
    assert reading.stamp.epoch != old.epoch
    assert reading.stamp.sequence > old.sequence
    await store.close()


async def test_the_first_call_after_an_unnoticed_restart_works(site):
    await site.start("redis")
    store = await RedisStore.connect(site.settings())
    await write(store, "kept")
    site.kill("redis")
    await site.start("redis")
    assert (await store.read([(Pool, "kept")])).records[Pool, "kept"].record == Pool(name="kept")
    await store.close()


@pytest.mark.parametrize(("patience_s", "failure"), [(0.1, TimeoutError), (5, Unreachable)])
async def test_the_late_reply_to_an_abandoned_call_reaches_no_other(site, monkeypatch, patience_s, failure):
    monkeypatch.setattr(redis_link, "_TIMEOUT_S", 1)
    await site.start("redis")
    store = await RedisStore.connect(site.settings())
    await write(store, "a")
    with redis.Redis.from_url(site.settings().redis_url) as admin:
        admin.client_pause(30_000, all=False)
        with pytest.raises(failure):
            async with asyncio.timeout(patience_s):
                await store.read(follow={Pool: 0})
        reads = asyncio.gather(*(store.read([(Pool, name)]) for name in "ab"))
        await asyncio.sleep(0.05)
        admin.client_unpause()
    assert [[each.record for each in one.records.values()] for one in await reads] == [[Pool(name="a")], [None]]
    await store.close()


async def test_nothing_is_acknowledged_without_the_replicas_or_read_from_one(site):
    port = site.new_port()
    site.programs["replica"] = servers.redis_server(f"redis://127.0.0.1:{port}", site.folder / "replica")
    await site.start("redis", "replica")
    settings = site.settings(CALLSHEET_REDIS_WAIT_REPLICAS="1")
    store = await RedisStore.connect(settings)
    with pytest.raises(Unreachable, match="only 0 of Redis's replicas"):
        await write(store, "unconfirmed")
    with pytest.raises(Unreachable, match="only 0 of Redis's replicas"):
        await store.read(receipts={"a repeated command": Done})

    with redis.Redis.from_url(settings.redis_url) as master, redis.Redis("127.0.0.1", port) as replica:
        master.config_set("repl-diskless-sync-delay", 0)
        replica.config_set("masterauth", master.get_connection_kwargs()["password"])
        replica.replicaof("127.0.0.1", servers.port_of(settings.redis_url))
        await until(lambda: write(store, "confirmed"))
        assert replica.hexists("callsheet:records:Pool", "confirmed")

        replica.replicaof("NO", "ONE")
        master.replicaof("127.0.0.1", port)
        with pytest.raises(Unreachable, match="it is a replica"):
            await store.read()
    await store.close()


def key_pair(prefix):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


def jwt(issuer, subject, claims):
    def packed(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "iat": int(time.time()) - 60}
    parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, names | {"nats": claims | {"version": 2}})
    signed = b".".join(packed(json.dumps(each).encode()) for each in parts)
    return (signed + b"." + packed(issuer.sign(signed))).decode()


def by_token(_file):
    return 'authorization { token: "a/token" }', "a%2Ftoken@"


def by_password(_file):
    return 'authorization { user: me, password: "p@ss,word" }', "me:p%40ss%2Cword@"


def by_nkey(file):
    user = key_pair(nkeys.PREFIX_BYTE_USER)
    file.write_bytes(user.seed + b"\n")
    return f"authorization {{ users: [{{nkey: {user.public_key.decode()}}}] }}", ""


def by_creds(file):
    operator, account, user = map(
        key_pair, (nkeys.PREFIX_BYTE_OPERATOR, nkeys.PREFIX_BYTE_ACCOUNT, nkeys.PREFIX_BYTE_USER)
    )
    unlimited = {"subs": -1, "data": -1, "payload": -1}
    blocks = {"NATS USER JWT": jwt(account, user, {"type": "user"} | unlimited), "USER NKEY SEED": user.seed.decode()}
    file.write_text(
        "".join(f"-----BEGIN {name}-----\n{text}\n------END {name}------\n" for name, text in blocks.items())
    )
    account_jwt = jwt(operator, account, {"type": "account", "limits": unlimited | {"conn": -1, "wildcards": True}})
    return (
        f'operator: "{jwt(operator, operator, {"type": "operator"})}"\nresolver: MEMORY\n'
        f'resolver_preload: {{ {account.public_key.decode()}: "{account_jwt}" }}'
    ), ""


async def answering_bus(settings):
    bus = await NatsBus.connect(settings, "test")
    await bus.listen(routes.PING, lambda _, respond: respond(Done(changed=True)))
    return bus


@pytest.mark.parametrize("scheme", [by_token, by_password, by_nkey, by_creds])
async def test_nats_takes_each_kind_of_credentials(site, scheme):
    file, address = site.folder / "user.creds", f"127.0.0.1:{servers.port_of(site.settings().nats_url)}"
    configuration, in_url = scheme(file)
    (site.folder / "nats" / "nats.conf").write_text(f"listen: {address}\n{configuration}\n")
    await site.start("nats")
    with pytest.raises(Unreachable, match="Check the credentials"):
        await NatsBus.connect(site.settings(CALLSHEET_NATS_URL=f"nats://{address}"), "test")
    variables = {
        "CALLSHEET_NATS_URL": f"nats://{in_url}{address}",
        "CALLSHEET_NATS_CREDS_FILE": "" if in_url else str(file),
    }
    bus = await answering_bus(site.settings(**variables))
    assert (await bus.request(routes.PING, Ping(service="any"), 60_000)).changed
    await bus.close()


@pytest.mark.parametrize("content", ["", "hunter2", "SU" + "A" * 55, "-----BEGIN NATS USER JWT-----\nhunter2\n"])
async def test_a_bad_credentials_file_is_named_and_not_quoted(site, content):
    (site.folder / "user.creds").write_text(content)
    with pytest.raises(InvalidInput, match="neither a user's") as raised:
        await NatsBus.connect(site.settings(CALLSHEET_NATS_CREDS_FILE=str(site.folder / "user.creds")), "test")
    assert "hunter2" not in str(raised.value)


async def test_the_bus_comes_back_after_nats_has_shut_it_out_for_a_while(site):
    await site.start("nats")
    bus, path = await answering_bus(site.settings()), site.folder / "nats" / "nats.conf"
    proper = path.read_text()
    path.write_text(re.sub('password: "', 'password: "changed', proper))
    site.processes["nats"].send_signal(signal.SIGHUP)
    await until(lambda: bus.connected_since_ms() is None)
    path.write_text(proper)
    site.processes["nats"].send_signal(signal.SIGHUP)
    assert (await until(lambda: bus.request(routes.PING, Ping(service="any"), 1000))).changed
    await bus.close()


async def test_a_start_outlasts_a_connect_that_times_out(site, monkeypatch):
    await site.start("redis")
    connect, failures = redis.asyncio.Connection._connect, [TimeoutError(), TimeoutError()]

    async def slow_at_first(connection):
        if failures:
            raise failures.pop()
        await connect(connection)

    monkeypatch.setattr(redis.asyncio.Connection, "_connect", slow_at_first)
    store = await RedisStore.connect(site.settings())
    assert not failures
    await store.close()
