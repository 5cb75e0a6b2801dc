# Three NATS servers, and three of Redis with a Sentinel each. They read the Secret `callsheet-servers`.
namespace: callsheet
resources: [../../nats, ../../redis, nats.yaml, redis.yaml]
