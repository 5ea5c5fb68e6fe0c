# Installs gpubisect from $GPUBISECT_CI_WHEEL, and fails for a test that $GPUBISECT_CI_BASELINE does not fail.
# The database, the summary and the JUnit report go into .gpubisect-ci.
set -eu
: "${GPUBISECT_CI_WHEEL:?give the path or the address of a wheel as the input named wheel}"
state=$PWD/.gpubisect-ci
mkdir -p "$state"
echo '*' >"$state/.gitignore"
rm -f "$state/summary.md" "$state/results.xml"

venv=$(mktemp -d)
trap 'rm -rf "$venv"' EXIT
python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --no-index --no-deps -- "$GPUBISECT_CI_WHEEL"

export GPUBISECT_DB="$state/results.db"
# A cache may come back damaged, or from a newer gpubisect. Without it, the job only takes longer.
if [ -e "$GPUBISECT_DB" ] && ! "$venv/bin/gpubisect" status --all >/dev/null; then
    echo "warning: the cached database is set aside, and a new one is begun" >&2
    mv "$GPUBISECT_DB" "$state/unreadable.db"
fi

fetch() {
    if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
        set -- --depth=1 "$@"
    fi
    git fetch --quiet --no-tags "$@"
}

# Results count towards what is broken now only if their commit is on the default branch.
default=refs/remotes/origin/$GPUBISECT_CI_DEFAULT_BRANCH
git show-ref --verify --quiet "$default" || fetch origin "refs/heads/$GPUBISECT_CI_DEFAULT_BRANCH:$default"
git symbolic-ref refs/remotes/origin/HEAD "$default"

# Where there is no earlier commit, CI names none or one of zeros.
wanted=$GPUBISECT_CI_BASELINE
case $wanted in
*[!0]*) ;;
*) wanted=$GPUBISECT_CI_DEFAULT_BRANCH ;;
esac
# A branch is always fetched, since a runner's clone may have it from an earlier job.
if git show-ref --quiet -- "$wanted" || ! baseline=$(git rev-parse --quiet --verify "$wanted^{commit}"); then
    fetch -- origin "${wanted#origin/}" || { echo "error: cannot fetch the baseline $wanted" >&2; exit 2; }
    baseline=$(git rev-parse 'FETCH_HEAD^{commit}')
fi

# xargs splits the arguments at spaces and keeps quoted ones whole. Nothing in them is run or expanded.
words=$(printf '%s' "$GPUBISECT_CI_ARGS" | xargs printf '%s\n')
set -f
IFS='
'
# shellcheck disable=SC2086
"$venv/bin/gpubisect" run --baseline "$baseline" \
    --summary "$state/summary.md" --junit "$state/results.xml" $words
