# shellcheck shell=bash
# Removes the members that the values no longer count, which would otherwise stay listed as down.
#
# WHEN is `pre` for voters, which must go before their pods do, while there is still a quorum to agree to it. It is
# `post` for the others, which go once their pods have stopped, so that no client notices.
#
# A member is named PREFIX-ROLE-ORDINAL, and its host is that name under DOMAIN. VOTERS, WORKERS and GATEWAYS say how
# many stay.
set -euo pipefail
declare -A staying=([voter]=$VOTERS [worker]=$WORKERS [gateway]=$GATEWAYS)
declare -A roles=([pre]=voter [post]='worker|gateway')

# Runs `wardroom cluster` through the first of the staying voters that succeeds.
cluster() {
    local ordinal
    for ((ordinal = 0; ordinal < VOTERS; ordinal++)); do
        WARDROOM_URL="$SCHEME://$PREFIX-voter-$ordinal.$DOMAIN:7700" wardroom cluster "$@" && return
    done
    return 1
}

has_pod() {
    getent hosts "$1.$DOMAIN" >/dev/null
}

has_surplus_voter() {
    local ordinal
    for ((ordinal = VOTERS; ordinal < 7; ordinal++)); do
        has_pod "$PREFIX-voter-$ordinal" && return
    done
    return 1
}

if ! members=$(cluster status); then
    # An upgrade may be what mends the cluster, so only one that would take a voter away is stopped.
    if [[ $WHEN == pre ]] && has_surplus_voter; then
        echo "The cluster does not answer, so its voters cannot be removed. Mend it before you scale down." >&2
        exit 1
    fi
    echo "The cluster does not answer, so no member is removed."
    exit 0
fi

# Those that are down go first, since the cluster refuses a removal that leaves too few voters up.
names=$( (grep -w down <<<"$members" || true; grep -vw down <<<"$members") | cut -d ' ' -f 1 | uniq)
for name in $names; do
    [[ $name =~ ^"$PREFIX"-(${roles[$WHEN]})-([0-9]+)$ ]] || continue
    ((BASH_REMATCH[2] >= staying[${BASH_REMATCH[1]}])) || continue
    while [[ $WHEN == post ]] && has_pod "$name"; do
        sleep 1
    done
    echo "Removing $name."
    cluster remove "$name" >/dev/null
done
