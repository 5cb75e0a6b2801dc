#!/bin/sh
# Runs Redis or Sentinel with the configuration beside this file, on the `servers` folder that deploy/credentials.sh
# makes. `ping-redis` and `ping-sentinel` exit 0 if that one answers.
#   run.sh redis|sentinel|ping-redis|ping-sentinel CREDENTIALS DATA
# LISTEN is its address. With replicas, OWN_HOST is this server's name, and FIRST_MASTER the HOST:PORT that is the
# master until the Sentinels choose another.
set -eu
umask 077
what=${1#ping-} credentials=$2 data=$3
port=${LISTEN##*:} master=${FIRST_MASTER:-}
# shellcheck source=/dev/null
. "$credentials/passwords"

if [ "$1" != "$what" ]; then
    if [ "$what" = redis ]; then export REDISCLI_AUTH="$REDIS_PASSWORD"; else export REDISCLI_AUTH="$SENTINEL_PASSWORD"; fi
    redis-cli -p "$port" --tls --cacert "$credentials/ca.crt" --cert "$credentials/tls.crt" \
        --key "$credentials/tls.key" ping | grep -qx PONG
    exit
fi

filled_in() {
    sed -e "s|BIND_ADDRESS|${LISTEN%:*}|; s|REDIS_PORT|$port|; s|SENTINEL_PORT|$port|; s|DATA_DIR|$data|" \
        -e "s|CA_FILE|$credentials/ca.crt|; s|CERT_FILE|$credentials/tls.crt|; s|KEY_FILE|$credentials/tls.key|" \
        -e "s|REDIS_PASSWORD|$REDIS_PASSWORD|; s|SENTINEL_PASSWORD|$SENTINEL_PASSWORD|" \
        -e "s|MASTER_HOST|${master%:*}|; s|MASTER_PORT|${master##*:}|" "$(dirname "$0")/$what.conf"
}

# A failover is recorded in the file itself, and must outlive a restart.
role() {
    if [ -e "$file" ]; then
        grep '^replicaof ' "$file" || true
    elif [ "$OWN_HOST:$port" != "$master" ]; then
        echo "replicaof ${master%:*} ${master##*:}"
    fi
}

file=$data/$what.conf
if [ "$what" = sentinel ]; then
    if [ ! -e "$file" ]; then
        printf 'sentinel %s\n' "resolve-hostnames yes" "announce-hostnames yes" "announce-ip $OWN_HOST" >"$file.new"
        filled_in >>"$file.new"
        mv "$file.new" "$file"
    fi
    exec redis-server "$file" --sentinel
fi
filled_in >"$file.new"
if [ -n "$master" ]; then { echo "replica-announce-ip $OWN_HOST" && role; } >>"$file.new"; fi
mv "$file.new" "$file"
exec redis-server "$file"
