# A first manifest. With this saved as show.yaml:
#
#   callsheet simulate -f show.yaml    # what would happen, with no server
#   callsheet up --agent &             # the services, and this machine as a node; wait for "ready"
#   callsheet apply -f show.yaml
#   callsheet logs first-show --follow
#
# Each line that is commented out works as it stands, on a fleet that has the room.

kind: Bundle                # Jobs that are booked together, or not at all.
bundleId: first-show
startDateTime: +5s          # Counted from the first apply. Or 2031-05-22 14:45, with the timeZone below.
duration: 30s               # Or a stopDateTime. With neither, it runs until you delete it.
# timeZone: Europe/London
jobs:
  - jobName: clock
    # instances: 2
    requirements:
      requiredCapacity: 0.1         # An agent offers one unit for each CPU.
      # requiredCores: 1            # Its own, and pinned.
      # requiredMemory: 256Mi
      # requiredPorts: [9000/udp]
      # requiredGpuCapacity: 0.25   # A share of one card.
      # requiredCapabilities: [{name: norsk.io/decklink, count: 1}]
      # priorityBand: gold          # Or silver, the default, or bronze, which others may displace.
    launch:                         # Without one, the job only holds its resources.
      command: [sh, -c, "while date; do sleep 1; done"]
      # env: {STREAM_KEY: "${secret:stream-key}"}    # From the agent's secrets folder.
# resiliencePolicy: {sameAz: forbid}    # A backup runs too, in another zone.

---
# A made-up machine, for `simulate` and `up --fleet`. `apply` skips it: real machines describe themselves.
kind: Node
nodeId: virtual-1
az: london
totalCapacity: 16
totalCores: 8
totalMemory: 64Gi
gpus: [{model: L4}]
capabilities: [{name: norsk.io/decklink, count: 2}]
