# Laid over what each agent discovers. Add the pool, az, labels and capabilities that these machines share.
kind: Node
pool: default
