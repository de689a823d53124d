#!/usr/bin/env bash
# Makes the Dockerfile's two base images with no registry, from Debian's packages and this machine's Rust toolchain.
set -euo pipefail

usage() {
    cat <<'TEXT'
Usage: base-images.sh [--name NAME] [--mirror URL] [--crates]

Makes NAME:runtime and NAME:build. It needs root, debootstrap, Docker and a Rust toolchain from rustup.
Both images trust the certificate authorities that this machine trusts.

  --name NAME   The images' name [default: wardroom-base]
  --mirror URL  A Debian mirror, or file:///PATH [default: debootstrap's own]
  --crates      Put the crates of Cargo.lock into NAME:build, so that building needs no network
TEXT
}

fail() {
    echo "error: $*" >&2
    exit 1
}

name=wardroom-base mirror='' crates=false
while (($#)); do
    case $1 in
        --name) name=${2:?--name needs a value}; shift ;;
        --mirror) mirror=${2:?--mirror needs a value}; shift ;;
        --crates) crates=true ;;
        -h | --help) usage; exit ;;
        *) usage >&2; exit 2 ;;
    esac
    shift
done

repository=$(realpath "$(dirname "$0")/..")
authorities=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}
((EUID == 0)) || fail "debootstrap needs root"
for program in debootstrap docker rustc; do
    command -v "$program" >/dev/null || fail "$program is not on the PATH"
done
toolchain=$(rustc --print sysroot)
[[ $toolchain != /usr && -x $toolchain/bin/cargo ]] || fail "$toolchain is not a toolchain from rustup"
[[ -f $authorities ]] || fail "there is no $authorities; name this machine's authorities in SSL_CERT_FILE"

work=$(mktemp -d)
clean_up() {
    [[ ! -s $work/container ]] || docker rm --force "$(<"$work/container")" >/dev/null
    rm -rf --one-file-system "$work"
}
trap clean_up EXIT
root=$work/root

# Imports the folder as the image $1. Further arguments go to `docker import`.
import_as() {
    install -D -m 0644 "$authorities" "$root/etc/ssl/certs/ca-certificates.crt"
    tar --create --directory "$root" --numeric-owner --one-file-system \
        --exclude './usr/share/doc/*' --exclude './usr/share/info/*' --exclude './usr/share/man/*' \
        --exclude './usr/share/locale/*' --exclude './var/cache/apt/*' --exclude './var/lib/apt/lists/*' . |
        docker import "${@:2}" - "$1" >/dev/null
    echo "made $1"
}

path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
debootstrap --variant=minbase bookworm "$root" ${mirror:+"$mirror"} >"$work/log" || fail "$(tail "$work/log")"
import_as "$name:runtime" --change "ENV PATH=$path"

# A second bootstrap, since apt inside the first could not reach a file:// mirror.
root=$work/build-root
debootstrap --variant=minbase --include=gcc,libc6-dev bookworm "$root" ${mirror:+"$mirror"} >"$work/log" ||
    fail "$(tail "$work/log")"
mkdir "$root/opt/rust"
cp -a "$toolchain/bin" "$toolchain/lib" "$root/opt/rust"
import_as "$name:build" --change "ENV PATH=/opt/rust/bin:$path" --change "ENV CARGO_HOME=/opt/cargo"

if $crates; then
    docker run --cidfile "$work/container" --volume "$repository:/src:ro" --workdir /src "$name:build" \
        cargo fetch --quiet --locked
    docker commit --change "ENV CARGO_NET_OFFLINE=true" "$(<"$work/container")" "$name:build" >/dev/null
    echo "added the crates to $name:build"
fi
