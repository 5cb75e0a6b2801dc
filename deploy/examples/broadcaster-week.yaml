# One week of a small broadcaster, to simulate:
#
#   callsheet simulate -f deploy/examples/broadcaster-week.yaml --start 2027-03-01T00:00:00Z --until +7d
#
# Every time counts from the start, so any start will do. The comments take it for midnight before a Monday.

# The fleet: two sites with two media servers each, and one machine for editing.
kind: Pool
name: live
minRunTime: 10m
---
kind: Node
nodeId: london-1
pool: live
az: london
totalCapacity: 32
totalMemory: 128Gi
gpus: [{model: L4}, {model: L4}]
capabilities: [{name: norsk.io/decklink, count: 2, ids: [sdi0, sdi1]}]
---
kind: Node
nodeId: london-2
pool: live
az: london
totalCapacity: 32
totalMemory: 128Gi
gpus: [{model: L4}, {model: L4}]
capabilities: [{name: norsk.io/decklink, count: 2, ids: [sdi0, sdi1]}]
---
kind: Node
nodeId: salford-1
pool: live
az: salford
totalCapacity: 32
totalMemory: 128Gi
gpus: [{model: L4}, {model: L4}]
capabilities: [{name: norsk.io/decklink, count: 2, ids: [sdi0, sdi1]}]
---
kind: Node
nodeId: salford-2
pool: live
az: salford
totalCapacity: 32
totalMemory: 128Gi
gpus: [{model: L4}, {model: L4}]
capabilities: [{name: norsk.io/decklink, count: 2, ids: [sdi0, sdi1]}]
---
kind: Node
nodeId: edit-1
pool: post
az: london
totalCapacity: 16
totalMemory: 64Gi
gpus: [{model: A10}]
---
# The departments own the eight live cards. The archive owns none, and borrows what the others leave.
kind: Queue
name: channels
cohort: house
quota: {gpu: 3}
---
kind: Queue
name: sport
cohort: house
quota: {gpu: 5}
---
kind: Queue
name: archive
cohort: house
quota: {gpu: 0}
---
# On air around the clock, at both sites.
kind: Bundle
bundleId: channel-one
pool: live
queue: channels
jobs:
  - jobName: playout
    requirements: {requiredCapacity: 8, requiredMemory: 16Gi, requiredGpuCapacity: 1, priorityBand: gold}
resiliencePolicy: {sameAz: forbid}
---
kind: Series
seriesId: news
timeZone: Europe/London
startDateTime: +18h
rrule: FREQ=DAILY;COUNT=7
duration: 30m
bundle:
  pool: live
  queue: channels
  jobs:
    - jobName: studio
      requirements:
        requiredCapacity: 4
        requiredGpuCapacity: 0.5
        requiredCapabilities: [{name: norsk.io/decklink, count: 1}]
---
# From 23:00 to 06:00 each night, on borrowed cards.
kind: Series
seriesId: re-encode
timeZone: Europe/London
startDateTime: +23h
rrule: FREQ=DAILY;COUNT=6
duration: 7h
bundle:
  pool: live
  queue: archive
  jobs:
    - jobName: encode
      instances: {min: 3, max: 6}
      requirements: {requiredCapacity: 8, requiredMemory: 8Gi, requiredGpuCapacity: 1, priorityBand: bronze}
      launch: {command: [re-encode, --resume], stopGrace: 2m}
---
# Tuesday, 19:30.
kind: Bundle
bundleId: league-match
pool: live
queue: sport
startDateTime: +1d19h30m
duration: 2h30m
jobs:
  - jobName: ingest
    requirements: {requiredCapacity: 4, requiredCapabilities: [{name: norsk.io/decklink, count: 1}], priorityBand: gold}
    coLocateWith: [encode]
  - jobName: encode
    requirements: {requiredCapacity: 12, requiredMemory: 32Gi, requiredGpuCapacity: 1}
resiliencePolicy: {sameAz: forbid}
---
# Thursday, 01:00: a match from another time zone, in the middle of the re-encodes.
kind: Bundle
bundleId: overseas-match
pool: live
queue: sport
startDateTime: +3d1h
duration: 2h
jobs:
  - jobName: encode
    instances: 2
    requirements: {requiredCapacity: 12, requiredMemory: 32Gi, requiredGpuCapacity: 1, priorityBand: gold}
resiliencePolicy: {sameAz: forbid}
---
# Saturday, 14:30.
kind: Bundle
bundleId: cup-final
pool: live
queue: sport
startDateTime: +5d14h30m
duration: 2h30m
jobs:
  - jobName: ingest
    requirements: {requiredCapacity: 4, requiredCapabilities: [{name: norsk.io/decklink, count: 2}], priorityBand: gold}
    coLocateWith: [encode]
  - jobName: encode
    requirements: {requiredCapacity: 12, requiredMemory: 32Gi, requiredGpuCapacity: 1}
resiliencePolicy: {sameAz: forbid}
---
# Straight after the final, on the same capture inputs.
kind: Bundle
bundleId: post-match
pool: live
queue: sport
startDateTime: +5d17h
duration: 1h
jobs:
  - jobName: studio
    requirements:
      requiredCapacity: 4
      requiredGpuCapacity: 1
      requiredCapabilities: [{name: norsk.io/decklink, count: 2}]
---
# Also Saturday, from 15:00 to 16:30. With the final, it would take sport over its quota.
kind: Bundle
bundleId: regatta
pool: live
queue: sport
startDateTime: +5d15h
stopDateTime: +5d16h30m
jobs:
  - jobName: encode
    instances: 2
    requirements: {requiredCapacity: 8, requiredGpuCapacity: 1}
resiliencePolicy: {sameAz: forbid}
---
# Two edits want the one editing card on Sunday morning.
kind: Bundle
bundleId: highlights
pool: post
startDateTime: +6d9h
duration: 2h
jobs:
  - jobName: render
    requirements: {requiredCapacity: 12, requiredMemory: 48Gi, requiredGpuCapacity: 1}
---
kind: Bundle
bundleId: trailers
pool: post
startDateTime: +6d10h
duration: 3h
jobs:
  - jobName: render
    requirements: {requiredCapacity: 8, requiredMemory: 16Gi, requiredGpuCapacity: 1}
---
# A server fails during Tuesday's match, and is back on Wednesday morning.
kind: Event
at: +1d20h10m
action: nodeDown
nodeId: london-1
---
kind: Event
at: +2d9h
action: nodeUp
nodeId: london-1
---
# The final goes to extra time.
kind: Event
at: +5d16h45m
action: extend
bundleId: cup-final
by: 40m
