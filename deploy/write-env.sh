#!/usr/bin/env bash
# Writes the settings of the Compose stack, with fresh secrets.
set -euo pipefail

usage() {
    cat <<'TEXT'
Usage: write-env.sh [--monitoring] [FILE]

Writes FILE, by default .env beside compose.yaml, for its owner alone. It never replaces a file.

  --monitoring  Also run Jaeger, Prometheus and Grafana, and send traces to Jaeger
TEXT
}

file='' unless_monitoring='#'
for argument; do
    case $argument in
        --monitoring) unless_monitoring='' ;;
        -h | --help) usage; exit ;;
        -*) usage >&2; exit 2 ;;
        *) [[ -z $file ]] || { usage >&2; exit 2; }; file=$argument ;;
    esac
done
file=${file:-$(dirname "$0")/.env}

if [[ -e $file || -L $file ]]; then
    echo "error: $file exists, and a cluster may depend on its secrets; delete it first if you want new ones" >&2
    exit 1
fi

secrets=''
for name in WARDROOM_ROOT_KEY WARDROOM_CLUSTER_SECRET WARDROOM_METRICS_KEY GRAFANA_ADMIN_PASSWORD; do
    secrets+=$name=$(od -An -v -N32 -tx1 /dev/urandom | tr -d ' \n')$'\n'
done

umask 077
set -o noclobber
cat >"$file" <<TEXT
# Compose reads this file, and so does every node. Keep it out of version control.
COMPOSE_PROJECT_NAME=wardroom

$secrets
# These two lines add Jaeger, Prometheus and Grafana.
${unless_monitoring}COMPOSE_PROFILES=monitoring
${unless_monitoring}OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger:4318
TEXT
echo "wrote $file; the operator's key is its WARDROOM_ROOT_KEY"
