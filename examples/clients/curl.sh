#!/bin/sh
# Asks from a place, in each protocol. Usage: WARDROOM_KEY=KEY curl.sh NETWORK LON LAT
set -eu
network=$1 place="{\"lon\": $2, \"lat\": $3}"

post() {
    curl --silent --show-error --fail-with-body "${WARDROOM_URL:-http://127.0.0.1:7700}$1" --data @- \
        -H "Authorization: Bearer $WARDROOM_KEY" -H 'Content-Type: application/json' \
        -H 'Accept: application/json, text/event-stream' -H 'A2A-Version: 1.0'
    printf '\n\n'
}

post /v1/chat/completions <<END
{"model": "$network", "location": $place, "messages": [{"role": "user", "content": "When do you close?"}]}
END

post /api/agent/run <<END
{"network": "$network", "location": $place, "query": "When do you close?", "conversation_id": ""}
END

post /mcp <<END
{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
 "params": {"name": "ask", "arguments": {"room": "$network", "location": $place, "message": "When do you close?"}}}
END

post /a2a <<END
{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"tenant": "$network", "metadata": {"location": $place},
 "message": {"messageId": "$$-$(date +%s)", "role": "ROLE_USER", "parts": [{"text": "Find out when you close."}]}}}
END
