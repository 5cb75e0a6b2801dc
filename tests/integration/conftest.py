from tests.support.servers import nats_url, redis_url, settings

__all__ = ["nats_url", "redis_url", "settings"]
