resources: [agent.yaml]
labels:
  - {pairs: {app.kubernetes.io/name: callsheet, app.kubernetes.io/component: agent}, includeSelectors: true}
configMapGenerator:
  - {name: callsheet-node, files: [node.yaml]}
