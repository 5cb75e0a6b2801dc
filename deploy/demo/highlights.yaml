# Needs both cards of one server, while the match holds one on each.
kind: Bundle
bundleId: highlights
pool: live
startDateTime: +2h
duration: 1h
jobs:
  - jobName: render
    requirements:
      requiredCapacity: 8
      requiredCapabilities: [{name: norsk.io/nvidia-gpu, count: 2}]
