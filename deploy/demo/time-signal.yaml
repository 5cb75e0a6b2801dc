# A real process on this machine, on air for five seconds.
kind: Bundle
bundleId: time-signal
pool: desk
startDateTime: +3s
duration: 5s
jobs:
  - jobName: pips
    requirements: {requiredCapacity: 0.1}
    launch:
      kind: command
      command:
        - sh
        - -c
        - |
          trap 'echo "$(date +%T) off air"; exit 0' TERM
          echo "$(date +%T) on air, as process $$ on $CALLSHEET_NODE"
          while :; do sleep 1 & wait; echo "$(date +%T) pip"; done
