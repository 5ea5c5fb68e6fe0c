#!/bin/bash
# Runs a test, and records what hipRTC and comgr compile in it. It is given the record's folder and the test.

record=$1
shift
mkdir -p "$record/files" || exit 125
# With its cache on, comgr might not compile at all.
export AMD_COMGR_CACHE=0
if [[ -n ${AMD_COMGR_SAVE_TEMPS-} ]]; then
    export TMPDIR=$record/files
fi
# The list of passes would hide the test's own last words.
exec 3>&1
"$@" 2>&1 >&3 3>&- | tee "$record/log" | grep -av '^BISECT: ' >&2
exit "${PIPESTATUS[0]}"
