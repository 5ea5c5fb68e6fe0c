#!/bin/bash
# The compiler shim. It stands between a build and clang, and is given the compiler and its arguments.
# It is a script so that it runs inside every root, whatever C library that has.
#
# GPUBISECT_SHIM_RULES  a file that sets the variables below, and lies beside the shim's other parts
# GPUBISECT_UNITS       where to record each unit and each link; if unset, nothing is recorded
# GPUBISECT_OWN_UNITS   an earlier record under this toolchain, whose objects are used again
# GPUBISECT_LENT_UNITS  an earlier record under another toolchain, for the borrowed units

compiler=$1
shift
if [[ -n ${GPUBISECT_SHIM_INSIDE-} || -z ${GPUBISECT_SHIM_RULES-} ]]; then
    exec "$compiler" "$@"
fi
shim_folder=${GPUBISECT_SHIM_RULES%/*}
# hipcc and the shim's own stand-in for clang come back here with the real compiler.
if [[ ${compiler##*/} == hipcc* || $compiler == "$shim_folder"/* ]]; then
    exec "$compiler" "$@"
fi
export GPUBISECT_SHIM_INSIDE=1

last_flags=()
cache_folder=''
declare -A borrowed=() unit_flags=() split_units=()
link_flags=()
inspected_unit=''
split_side='' spares_selection=false borrowed_up_to='' optimiser_options=() back_end_options=()
# shellcheck source=/dev/null
source "$GPUBISECT_SHIM_RULES"
# shellcheck source=src/toolchain/shim/command.bash
source "$shim_folder/command.bash"

is_cray_wrapper() {
    [[ ${compiler##*/} == CC ]]
}

# Cray's wrapper calls a clang in some of its programming environments.
is_clang() {
    [[ ${compiler##*/} == *clang* ]] || { is_cray_wrapper && [[ ${PE_ENV-CRAY} == @(AMD|AOCC|CRAY) ]]; }
}

# The suite's and the variant's flags go to the end, where they win. Only clang is given them unasked.
words=("$@")
count=${#last_flags[@]}
if ((count > 0)) && is_clang; then
    words=()
    while (($# > 0)); do
        if [[ ${*:1:count} == "${last_flags[*]}" ]]; then
            shift "$count"
        else
            words+=("$1")
            shift
        fi
    done
    words+=("${last_flags[@]}")
fi
case ${compiler##*/} in
llc | opt)
    tool=${compiler##*/}
    read_tool_command "${words[@]}"
    ;;
*)
    tool=clang
    read_command "${words[@]}"
    ;;
esac

# What a configure step compiles is no part of the program.
if [[ "$PWD/ ${sources[*]}" == @(*/CMakeFiles/*|*conftest.*) ]]; then
    mode=unusual
fi

# Becomes the command that the build asked for, through the cache if that can serve it. The cache cannot see
# which compiler and which options Cray's wrapper takes from the loaded modules.
exec_as_asked() {
    if [[ $mode != compiling || -z $cache_folder ]] || is_cray_wrapper; then
        exec "$compiler" "${words[@]}"
    fi
    # shellcheck source=src/toolchain/shim/cache.bash
    source "$shim_folder/cache.bash"
    compile_through_cache
    exit
}

# Only the units of LLVM's programs are recorded, since other compilers do not know the options that this takes.
if [[ -z ${GPUBISECT_UNITS-} || $mode == unusual ]] || { [[ $tool == clang ]] && ! is_clang; }; then
    exec_as_asked
fi
# shellcheck source=src/toolchain/shim/record.bash
source "$shim_folder/record.bash"
record_command
