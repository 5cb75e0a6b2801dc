import pytest

from callsheet.addresses import Servers, nats_servers, redis_servers
from callsheet.errors import InvalidInput
from callsheet.settings import load_settings
from callsheet.tls import client_context

READABLE = {
    "nats://a": Servers((("a", 4222),)),
    "tls://a:1, tls://me:p%40ss@[::1]:2": Servers((("a", 1), ("::1", 2)), True, "me", "p@ss"),
    "nats://token@a:1": Servers((("a", 1),), user="token"),
    "redis://a": Servers((("a", 6379),)),
    "rediss://:p,w@a:1/3": Servers((("a", 1),), True, None, "p,w", database=3),
    "redis+sentinel://a,b:2/main": Servers((("a", 26379), ("b", 2)), master_name="main"),
    "rediss+sentinel://me:pw@a:1/main/2": Servers((("a", 1),), True, "me", "pw", "main", 2),
}


@pytest.mark.parametrize(("url", "expected"), READABLE.items())
def test_a_url_says_where_and_as_whom(url, expected):
    assert (redis_servers if url.startswith("redis") else nats_servers)(url) == expected


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("NATS_URL", "nats://me:hunter2@a,tls://b", "must not mix"),
        ("NATS_URL", "nats://me:hunter2", "must be a URL"),
        ("NATS_URL", "nats://me:hunter2/x@a", "must be a URL"),
        ("NATS_URL", "nats://me:hunter2@[a", "must be a URL"),
        ("REDIS_URL", "redis://:hunter2@a,b", "must be a URL"),
        ("REDIS_URL", "redis://:hunter2@a:0", "must be a URL"),
        ("REDIS_URL", "redis://a?password=hunter2", "must be a URL"),
        ("REDIS_URL", "redis+sentinel://:hunter2@a,b", "/NAME"),
        ("NATS_CA_FILE", "ca.pem", "needs a tls:// URL"),
        ("REDIS_CERT_FILE", "me.pem", "needs a rediss:// URL"),
        ("REDIS_WAIT_REPLICAS", "-1", "greater than or equal to 0"),
        ("HEALTH_ADDRESS", "8081", "HOST:PORT"),
    ],
)
def test_a_bad_setting_is_named_without_its_password(variable, value, cause):
    with pytest.raises(InvalidInput, match=f"CALLSHEET_{variable}: .*{cause}") as raised:
        load_settings({}, {f"CALLSHEET_{variable}": value})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("variable", ["CALLSHEET_NATS_CA_FILE", "CALLSHEET_NATS_CERT_FILE"])
def test_a_file_that_is_no_certificate_is_named(variable):
    with pytest.raises(InvalidInput, match=variable):
        client_context(load_settings({}, {"CALLSHEET_NATS_URL": "tls://a", variable: __file__}), "nats")
