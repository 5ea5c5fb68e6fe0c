name: gpubisect
description: Run a HIP test suite, and fail only for what the base commit does not have

inputs:
  wheel:
    description: The path or the address of gpubisect's wheel
    required: true
  args:
    description: More arguments for `gpubisect run`, such as `--rocm all`
    default: ''
  baseline:
    description: The commit, branch or tag to compare with, in place of the one that the event gives
    default: ''
  name:
    description: Tells this job's database from those of the repository's other jobs
    default: default

runs:
  using: composite
  steps:
    - uses: actions/cache/restore@v4
      with:
        path: .gpubisect-ci/results.db
        key: gpubisect/${{ inputs.name }}/${{ github.run_id }}/${{ github.run_attempt }}
        restore-keys: gpubisect/${{ inputs.name }}/
    - shell: sh
      env:
        GPUBISECT_CI_WHEEL: ${{ inputs.wheel }}
        GPUBISECT_CI_ARGS: ${{ inputs.args }}
        GPUBISECT_CI_BASELINE: ${{ inputs.baseline }}
        GPUBISECT_CI_DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        GPUBISECT_CI_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        GPUBISECT_CI_BEFORE: ${{ github.event.before }}
      run: |
        : "${GPUBISECT_CI_DEFAULT_BRANCH:=$GITHUB_REF_NAME}"
        if [ "$GITHUB_EVENT_NAME" = pull_request ] && [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ]; then
            # This is GitHub's trial merge. Its first parent may be newer than the base that the event names.
            GPUBISECT_CI_BASE=$(git cat-file commit HEAD | sed -n '/^parent /{s///p;q}')
        elif [ "$GITHUB_EVENT_NAME" = push ] && [ "$GITHUB_REF_NAME" = "$GPUBISECT_CI_DEFAULT_BRANCH" ]; then
            GPUBISECT_CI_BASE=$GPUBISECT_CI_BEFORE
        fi
        : "${GPUBISECT_CI_BASELINE:=$GPUBISECT_CI_BASE}"
        status=0
        sh "$GITHUB_ACTION_PATH/templates/gate.sh" || status=$?
        if [ -f .gpubisect-ci/summary.md ]; then
            cat .gpubisect-ci/summary.md >>"$GITHUB_STEP_SUMMARY"
        fi
        exit "$status"
    - if: ${{ !cancelled() }}
      uses: actions/cache/save@v4
      with:
        path: .gpubisect-ci/results.db
        key: gpubisect/${{ inputs.name }}/${{ github.run_id }}/${{ github.run_attempt }}
