# These files as a ConfigMap, for deploy/kubernetes.
configMapGenerator:
  - name: nats
    files: [run.sh, cluster.conf, server.conf, users.conf]
