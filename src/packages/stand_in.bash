#!/bin/bash
# Stands in for one of Python's programs on the user's PATH, and runs that with the sentry on PYTHONPATH.
# A command such as `PYTHONPATH=src pytest` has just taken the sentry away.

stand_ins=${0%/*}
name=${0##*/}
PATH=$PATH:
PATH=${PATH//"$stand_ins:"/}
PATH=${PATH%:}
export PYTHONPATH=${stand_ins%/*}/site${PYTHONPATH:+:$PYTHONPATH}

# pipx gives its scripts' Python an option with which it ignores PYTHONPATH. That option is left out.
ignores_variables='^#! *([^ ]*python[^ ]*) +-[a-zA-Z]*[EI]'
if program=$(type -P -- "$name") && read -rn 512 first_line <"$program" && [[ $first_line =~ $ignores_variables ]]; then
    exec "${BASH_REMATCH[1]}" "$program" "$@"
fi
exec "${program:-$name}" "$@"
