# A match in an hour. The backup must be at another site than the primary.
kind: Bundle
bundleId: cup-final
pool: live
startDateTime: +1h
duration: 3h
jobs:
  - jobName: ingest
    requirements:
      requiredCapacity: 4
      requiredCores: 2
      requiredCapabilities: [{name: norsk.io/decklink, count: 1, attributeMatches: {format: 12G}}]
      priorityBand: gold
    coLocateWith: [encode]
  - jobName: encode
    requirements:
      requiredCapacity: 8
      requiredCapabilities: [{name: norsk.io/nvidia-gpu, count: 1}]
resiliencePolicy:
  sameAz: forbid
