# An MCP server of an earlier revision, for tests. It notes each line that it reads in the file $1.
# With $2 = frail, it dies of a method that it does not know.
tools='{"name":"act","inputSchema":{"type":"object"}}'
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
say() { reply '"result":{"content":[{"type":"text","text":"'"$1"'"}]}'; }

while IFS= read -r line; do
    printf '%s\n' "$line" >>"$1"
    id=${line#*'"id":'}
    id=${id%%,*}
    case $line in
    *'"server/discover"'*)
        [ "$2" = frail ] && exit 1
        reply '"error":{"code":-32601,"message":"Method not found"}'
        ;;
    *'"initialize"'*)
        reply '"result":{"protocolVersion":"2024-11-05","capabilities":{},"serverInfo":{"name":"a","version":"1"}}'
        ;;
    *'"tools/list"'*) reply '"result":{"tools":['"$tools"']}' ;;
    *'"do":"pid"'*) say $$ ;;
    *'"do":"env"'*) say "$GIVEN $TOKEN ${CARGO_PKG_NAME-unset} ${HOME-unset}" ;;
    *'"do":"exit"'*) exit 1 ;;
    *'"do":"grow"'*)
        tools="$tools"',{"name":"new","inputSchema":{"type":"object"}}'
        echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'
        say grown
        ;;
    *'"do":"launch"'*)
        sleep 100 &
        say $!
        ;;
    *'"do":"linger"'*)
        say $$
        exec sleep 100
        ;;
    esac
done
