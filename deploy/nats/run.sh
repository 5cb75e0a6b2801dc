#!/bin/sh
# Runs NATS with the configuration beside this file, on the `servers` folder that deploy/credentials.sh makes.
#   run.sh CREDENTIALS DATA [FLAG...]
# NATS_LISTEN is its address. One of a cluster also needs NATS_NAME, NATS_CLUSTER_LISTEN and, in NATS_PEERS, the
# cluster address of every server, between spaces.
set -eu
credentials=$1 data=$2
shift 2

set -a
# shellcheck source=/dev/null
. "$credentials/passwords"
# NATS reads each value as configuration. Hence the inner quotes.
NATS_LISTEN="'$NATS_LISTEN'" NATS_STORE_DIR="'$data'"
NATS_CA_FILE="'$credentials/ca.crt'" NATS_CERT_FILE="'$credentials/tls.crt'" NATS_KEY_FILE="'$credentials/tls.key'"

file=server.conf
if [ -n "${NATS_PEERS:-}" ]; then
    file=cluster.conf routes=
    for peer in $NATS_PEERS; do routes="$routes'nats://route:$NATS_ROUTE_PASSWORD@$peer',"; done
    NATS_NAME="'$NATS_NAME'" NATS_CLUSTER_LISTEN="'$NATS_CLUSTER_LISTEN'" NATS_ROUTES="[${routes%,}]"
fi
exec nats-server --config "$(dirname "$0")/$file" "$@"
