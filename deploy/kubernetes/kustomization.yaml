# Callsheet with its own NATS and Redis. With external ones, use the folder `callsheet` alone. See docs/deploy.md.
resources: [servers, callsheet]
