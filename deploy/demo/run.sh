#!/usr/bin/env bash
# A tour of Callsheet through its command line, in a data folder of its own. It needs `callsheet` on PATH.
set -euo pipefail
cd "$(dirname "$0")"

unset CALLSHEET_NATS_URL CALLSHEET_REDIS_URL
CALLSHEET_DATA_DIR=$(mktemp -d)
export CALLSHEET_DATA_DIR
up_pid=

clean_up() {
    trap '' INT TERM HUP PIPE
    if [[ $up_pid ]]; then
        kill "$up_pid" 2>/dev/null || true
        wait "$up_pid" || true
    fi
    rm -rf "$CALLSHEET_DATA_DIR"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP PIPE

if [[ -t 1 && -z ${NO_COLOR:-} ]]; then bold=$'\e[1m' reset=$'\e[0m'; else bold='' reset=''; fi

say() { printf '\n%s# %s%s\n' "$bold" "$1" "$reset"; }

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

say "Start NATS, Redis, five services, a virtual fleet and this machine's agent"
up=(callsheet up --fleet fleet.yaml --agent --node this-machine.yaml)
up_log=$CALLSHEET_DATA_DIR/up.log
printf '\n$ %s &\n' "${up[*]}"
"${up[@]}" >"$up_log" 2>&1 &
up_pid=$!
until grep -s '^ready' "$up_log"; do
    kill -0 "$up_pid" 2>/dev/null || { cat "$up_log" >&2; exit 1; }
    sleep 0.1
done
show callsheet get nodes

say "Book the cup final, with a primary and a backup in two zones"
show callsheet apply -f cup-final.yaml
show callsheet describe cup-final

say "The highlights need GPUs that the final holds, so they wait"
show callsheet apply -f highlights.yaml || [[ $? == 1 ]]
show callsheet explain highlights

say "Air a real process on this machine: it starts in three seconds, and stops five later"
show callsheet apply -f time-signal.yaml
show callsheet logs time-signal --follow
show callsheet events time-signal

say "Where things stand"
show callsheet get bundles

say "Stop everything. The manifests are in deploy/demo."
