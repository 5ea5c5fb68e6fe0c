#!/bin/sh
# Makes the environments of good.txt and bad.txt with uv, and runs one command in each.
# It exits with 1 if they differ as was found, with 0 if they do not, and with 2 if that cannot be told.
# Its arguments go to `uv pip install`, as in `--index-url URL`. $PYTHON names another interpreter.
# shellcheck disable=SC2154
unset PYTHONPATH PYTHONHOME
# SETTINGS

bundle=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT

# Runs the command in one environment, on a copy of the bundle, until it fails or has run often enough.
try() (
    cp -R "$bundle" "$work/$1/files" && cd "$work/$1/files" || exit
    export VIRTUAL_ENV="$work/$1" PATH="$work/$1/bin:$PATH" PIP_PYTHON="$work/$1/bin/python"
    export TRITON_CACHE_DIR="$work/$1/triton" TORCHINDUCTOR_CACHE_DIR="$work/$1/inductor"
    for _ in $(seq "$runs"); do
        timeout "$seconds" sh -c "$command" || exit
    done
)

# Prints each kernel's name and its amount of the resource, from the assembly in Triton's cache.
amounts() {
    find "$work/$1/triton" -name '*.amdgcn' -exec awk -v key="$resource:" \
        '$1 == key { name = FILENAME; gsub(/.*\/|\.amdgcn$/, "", name); print name, $1, $2 }' {} + | sort -u
}

for end in good bad; do
    "${UV:-uv}" venv -q --no-project --python "${PYTHON:-$python}" "$work/$end" || exit 2
    "${UV:-uv}" pip install -q --no-deps --python "$work/$end" -r "$bundle/$end.txt" "$@" || exit 2
    echo "== $end.txt"
    try "$end" 2>&1
    status=$?
    echo "exit status $status"
    [ "$end" = bad ] || [ "$status" = 0 ] || exit 2
    [ -z "$resource" ] || amounts "$end" | tee "$work/$end.amounts"
done

if [ -z "$resource" ]; then
    [ "$status" = 0 ] || exit 1
else
    [ "$status" = 0 ] && [ -s "$work/good.amounts" ] && [ -s "$work/bad.amounts" ] || exit 2
    cmp -s "$work/good.amounts" "$work/bad.amounts" || exit 1
fi
