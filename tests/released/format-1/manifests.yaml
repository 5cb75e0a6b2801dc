# What store.backup holds, on the nodes a, b and real. agent-state.json is the state of real.
{kind: Pool, name: studio, strategy: spread}
---
{kind: Queue, name: drama, cohort: house, quota: {gpu: 2}}
---
{kind: ProductTemplate, name: nap, version: 1, launch: {command: [sleep, "1000"]}}
---
kind: Bundle
bundleId: channel
queue: drama
onNodeLost: fence
resiliencePolicy: {sameAz: forbid}
jobs: [{jobName: encode, requirements: {requiredCapacity: 2, requiredGpuCapacity: 0.5}}]
---
kind: Bundle
bundleId: final
startDateTime: 2099-06-01T18:00:00Z
duration: 2h
jobs: [{jobName: mix, requirements: {requiredCapacity: 4}}]
---
kind: Bundle
bundleId: too-large
jobs: [{jobName: train, requirements: {requiredCapacity: 100}}]
---
kind: Bundle
bundleId: process
pool: studio
jobs: [{jobName: nap, requirements: {requiredCapacity: 1}, launch: {command: [sleep, "1000"]}}]
---
kind: Series
seriesId: weather
timeZone: Europe/Oslo
startDateTime: 2099-01-05 18:55
rrule: FREQ=WEEKLY
duration: 5m
bundle:
  jobs: [{jobName: graphics, requirements: {requiredCapacity: 2}}]
