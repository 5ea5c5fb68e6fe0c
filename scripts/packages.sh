# shellcheck shell=bash
# Sourced by the other scripts.

# What `gpubisect rocm install` and the build need.
# shellcheck disable=SC2034
ROCM_PACKAGES=(build-essential git mmdebstrap bubblewrap debian-archive-keyring)

# Installs those of the given Debian packages that are missing, and says so first.
need_packages() {
    local package missing=() sudo=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing with apt: ${missing[*]}" >&2
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}
