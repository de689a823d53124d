#!/bin/sh
# Applies an example once. The mark keeps it away if it is deleted later, and a network of its name is never replaced.
set -eu

mark=$WARDROOM_DATA/loaded-$WARDROOM_EXAMPLE
if [ "$WARDROOM_EXAMPLE" = none ] || [ -e "$mark" ]; then
    echo "nothing to load"
    exit
fi

if reply=$(wardroom history "$WARDROOM_EXAMPLE" 2>&1); then
    echo "the network $WARDROOM_EXAMPLE exists, and is left as it is"
else
    case $reply in
        *'[not_found]'*) wardroom apply "/usr/share/wardroom/examples/$WARDROOM_EXAMPLE/network.yaml" -m Example ;;
        *) echo "$reply" >&2; exit 1 ;;
    esac
fi
touch "$mark"
