# These files as a ConfigMap, for deploy/kubernetes.
configMapGenerator:
  - name: redis
    files: [run.sh, redis.conf, sentinel.conf]
