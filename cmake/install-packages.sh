#!/bin/sh
# Installs those of the named Debian packages that are missing. If none is, it needs neither root nor a network.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get; going on as if it had the equivalents of: $*" >&2
    exit 0
fi

is_present() {
    case $1 in
        g++ | cmake) command -v "$1" >/dev/null ;;
        ninja-build) command -v ninja >/dev/null ;;
        *) dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed ;;
    esac
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

for package; do
    shift
    is_present "$package" || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

echo "Installing $*"
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@"
