#!/bin/sh
# Makes the passwords and certificates of one installation, and a folder for each role. It never replaces any.
#   sh deploy/credentials.sh compose|kubernetes FOLDER [HOST]
# HOST is the name or IPv4 address at which operators and outside agents reach NATS. Default: localhost.
set -eu
umask 077

layout=${1:-} folder=${2:-} outside=${3:-localhost}
case $layout:$folder in
compose:?*)
    names=DNS:nats,DNS:redis
    nats=nats:4222
    redis_scheme=rediss redis=redis:6379 wait_replicas=0
    ;;
kubernetes:?*)
    names=DNS:nats-0.nats,DNS:nats-1.nats,DNS:nats-2.nats,DNS:redis-0.redis,DNS:redis-1.redis,DNS:redis-2.redis
    nats="nats-0.nats:4222,tls://nats-1.nats:4222,tls://nats-2.nats:4222"
    redis_scheme=rediss+sentinel redis=redis-0.redis:26379,redis-1.redis:26379,redis-2.redis:26379/callsheet
    wait_replicas=1
    ;;
*)
    echo "usage: credentials.sh compose|kubernetes FOLDER [HOST]" >&2
    exit 2
    ;;
esac
case $outside in
*[!A-Za-z0-9.-]*) echo "error: '$outside' is neither a host name nor an IPv4 address" >&2 && exit 2 ;;
*[!0-9.]*) names=$names,DNS:$outside ;;
*) names=$names,IP:$outside ;;
esac

mkdir -p "$folder"
cd "$folder"
if [ -e servers/passwords ]; then
    echo "The credentials in $folder stay as they are."
    exit 0
fi

# It begins with a letter, because NATS reads a value as configuration.
password() { printf 'pw%s' "$(openssl rand -hex 24)"; }

certificate() {
    openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
        -addext subjectKeyIdentifier=hash "$@" 2>openssl.log || { cat openssl.log >&2 && exit 1; }
    rm openssl.log
}

issue() {
    holder=$1 && shift
    mkdir -p "$holder"
    cp authority/ca.crt "$holder"
    certificate -subj "/CN=callsheet $holder" -keyout "$holder/tls.key" -out "$holder/tls.crt" \
        -CA authority/ca.crt -CAkey authority/ca.key -addext authorityKeyIdentifier=keyid "$@"
}

tls_settings() { printf '%s\n' "CALLSHEET_$1_CA_FILE=ca.crt" "CALLSHEET_$1_CERT_FILE=tls.crt" "CALLSHEET_$1_KEY_FILE=tls.key"; }

# A role's folder is a data folder for `callsheet`. Its certificate cannot pass for a server's.
role() {
    issue "$1" -addext extendedKeyUsage=clientAuth
    { echo "CALLSHEET_NATS_URL=tls://$1:$2@$3" && tls_settings NATS; } >"$1/env"
    passwords="$passwords NATS_$(echo "$1" | tr 'a-z-' 'A-Z_')_PASSWORD=$2"
}

mkdir -p authority
certificate -subj "/CN=callsheet authority" -keyout authority/ca.key -out authority/ca.crt \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
issue servers -addext "subjectAltName=$names,DNS:localhost,IP:127.0.0.1"

redis_password=$(password) sentinel_password=$(password)
passwords="REDIS_PASSWORD=$redis_password SENTINEL_PASSWORD=$sentinel_password NATS_ROUTE_PASSWORD=$(password)"
role service "$(password)" "$nats"
for outsider in operator viewer edge-1; do role $outsider "$(password)" "$outside:4222"; done
if [ "$layout" = kubernetes ]; then role agent "$(password)" "$nats"; else role agent "$(password)" "$outside:4222"; fi
cat >>service/env <<END
CALLSHEET_REDIS_URL=$redis_scheme://:$redis_password@$redis
CALLSHEET_REDIS_SENTINEL_PASSWORD=$sentinel_password
CALLSHEET_REDIS_WAIT_REPLICAS=$wait_replicas
$(tls_settings REDIS)
CALLSHEET_HTTP_TOKEN=$(password)
CALLSHEET_HTTP_VIEWER_TOKEN=$(password)
END

# Last, and in one step: this file says that all the rest is there.
echo "$passwords" | tr ' ' '\n' >passwords.new
mv passwords.new servers/passwords
echo "Wrote the credentials to $folder."
