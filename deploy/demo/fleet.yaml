# A small broadcaster: two sites with one media server each, and a machine for odd jobs. All three are virtual.
kind: Pool
name: live
---
kind: Node
nodeId: london-1
pool: live
az: london
totalCapacity: 32
totalCores: 16
totalMemory: 128Gi
gpus:
  - {index: 0, model: L4}
  - {index: 1, model: L4}
capabilities:
  - {name: norsk.io/decklink, count: 2, attributes: {format: 12G}, ids: [sdi0, sdi1]}
---
kind: Node
nodeId: london-2
pool: live
az: london
totalCapacity: 16
totalMemory: 64Gi
---
kind: Node
nodeId: salford-1
pool: live
az: salford
totalCapacity: 32
totalCores: 16
totalMemory: 128Gi
gpus:
  - {index: 0, model: L4}
  - {index: 1, model: L4}
capabilities:
  - {name: norsk.io/decklink, count: 2, attributes: {format: 12G}, ids: [sdi0, sdi1]}
