spec:
  inputs:
    wheel:
      description: The path or the address of gpubisect's wheel
    args:
      description: More arguments for `gpubisect run`, such as `--rocm all`
      default: ''
    baseline:
      description: The commit, branch or tag to compare with, in place of the one that the pipeline gives
      default: ''
    name:
      description: The job's name, which also tells its database from those of other jobs
      default: gpubisect
    stage:
      default: test
    tags:
      description: The tags of the runners that have ROCm
      type: array
      default: []
---
"$[[ inputs.name ]]":
  stage: $[[ inputs.stage ]]
  tags: $[[ inputs.tags ]]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GPUBISECT_CI_WHEEL: $[[ inputs.wheel ]]
    GPUBISECT_CI_ARGS: $[[ inputs.args ]]
    GPUBISECT_CI_BASELINE: $[[ inputs.baseline ]]
  cache:
    key: $CI_JOB_NAME_SLUG-$CI_COMMIT_REF_SLUG
    fallback_keys: [$CI_JOB_NAME_SLUG-$CI_DEFAULT_BRANCH]
    paths: [.gpubisect-ci/results.db]
    when: always
  artifacts:
    when: always
    expose_as: gpubisect summary
    paths: [.gpubisect-ci/summary.md]
    reports:
      junit: .gpubisect-ci/results.xml
  script:
    - |
      export GPUBISECT_CI_DEFAULT_BRANCH="$CI_DEFAULT_BRANCH"
      # A pipeline of merged results names the commit that it merged into, and any other merge request's names where it forked.
      base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}}
      if [ "${CI_COMMIT_BRANCH:-}" = "$CI_DEFAULT_BRANCH" ]; then
          base=$CI_COMMIT_BEFORE_SHA
      fi
      export GPUBISECT_CI_BASELINE="${GPUBISECT_CI_BASELINE:-$base}" GPUBISECT_CI_ARGS="${GPUBISECT_CI_ARGS:-}"
    # A component cannot bring a file along, so this is a copy of gate.sh. A test keeps the two the same.
    - |
      (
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
      )
