#!/bin/bash
# The compiler shim. It stands between a build and clang, and is given the compiler and its arguments.
# It is a script so that it runs inside every root, whatever C library that has.
#
# GPUBISECT_SHIM_RULES  a file that sets the four variables below, and lies beside the shim's other parts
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
declare -A borrowed=() unit_flags=()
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
read_command "${words[@]}"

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

# Only clang's units are recorded, since other compilers do not know the options that this takes.
if [[ -z ${GPUBISECT_UNITS-} || $mode == unusual ]] || ! is_clang; then
    exec_as_asked
fi

# Given a unit's name or "link", and an output. Sets `id`, which is the same in every tree, and begins the
# folder `record`.
begin_record() {
    local from_checkout
    from_checkout=$(realpath --canonicalize-missing --no-symlinks --relative-to="$GPUBISECT_SOURCE" -- "$2")
    id=$(printf '%s\0' "${GPUBISECT_TEST-}" "$1" "$from_checkout" | md5sum)
    id=${id%% *}
    record=$GPUBISECT_UNITS/$id
    mkdir -p "$record"
    printf %s "$PWD" >"$record/folder"
    printf %s "$2" >"$record/output"
    printf %s "${GPUBISECT_TEST-}" >"$record/test"
}

# Given an output that was not made by the command as asked. A build may count on its file of dependencies.
write_empty_dependencies() {
    if [[ $wants_dependencies == yes ]]; then
        printf '%s:\n' "$1" >"${dependency_file:-${1%.*}.d}"
    fi
}

# Given a unit's position among the sources, its object, and flags to add.
run_compiler_on_unit() {
    local at=$1 object=$2
    shift 2
    if [[ $mode == linking ]]; then
        "$compiler" -Qunused-arguments "${options[@]}" "$@" -c -x "${languages[at]}" "${sources[at]}" -o "$object"
    elif ((${#sources[@]} > 1)) || [[ ${#other_inputs[@]} != 0 && -z $output ]]; then
        "$compiler" -Qunused-arguments "${options[@]}" "${side_options[@]}" "$@" \
            -c -x "${languages[at]}" "${sources[at]}" -o "$object"
    elif (($# > 0)); then
        "$compiler" -Qunused-arguments "${words[@]}" "$@"
    else
        # The search over releases has most likely left this very compile in the cache.
        (exec_as_asked)
    fi
}

# Given a unit's position among the sources, its object, and the output that the build asked for. Records the
# unit, and makes its object: by a compile, or by a copy from an earlier record.
make_unit() {
    local at=$1 object=$2 asked_output=$3 unit flags=() status
    unit=$(realpath --canonicalize-missing --no-symlinks --relative-base="$GPUBISECT_SOURCE" -- "${sources[at]}")
    begin_record "$unit" "$asked_output"
    printf %s "$unit" >"$record/unit"
    printf '%s\0' "${options[@]}" >"$record/words"
    eval "flags=(${unit_flags[$unit]-})"
    local saved=${GPUBISECT_OWN_UNITS-/nonexistent}/$id/object
    if [[ -n ${borrowed[$unit]-} ]]; then
        saved=$GPUBISECT_LENT_UNITS/$id/object
    elif [[ ${#flags[@]} != 0 || ! -e $saved ]]; then
        run_compiler_on_unit "$at" "$object" "${flags[@]}" 2>"$record/log"
        status=$?
        grep -av '^BISECT: ' "$record/log" >&2
        if ((status != 0)); then
            : >"$record/failed"
        elif [[ -z ${GPUBISECT_OWN_UNITS-} ]]; then
            cp -- "$object" "$record/object"
        fi
        return "$status"
    fi
    write_empty_dependencies "$asked_output"
    cp -- "$saved" "$object"
}

if [[ $mode == compiling ]]; then
    # One output for several units is an error, which clang can word best.
    if [[ ${#sources[@]} == 0 || (${#sources[@]} != 1 && -n $output) ]]; then
        exec_as_asked
    fi
    for at in "${!sources[@]}"; do
        stem=${sources[at]##*/}
        object=${output:-${stem%.*}.o}
        make_unit "$at" "$object" "$object" || exit
    done
    if [[ ${#other_inputs[@]} != 0 && -z $output ]]; then
        exec "$compiler" -Qunused-arguments "${options[@]}" "${side_options[@]}" -c "${other_inputs[@]}"
    fi
    exit 0
fi

# A command that compiles and links is split, so that each of its units can be treated alone.
program=${output:-a.out}
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
for at in "${!sources[@]}"; do
    make_unit "$at" "$scratch/$at.o" "$program" || exit
    link_words[places[at]]=$scratch/$at.o
    if [[ ${languages[at]} == hip || ${sources[at]} == *.hip ]]; then
        link_words+=(--hip-link)
    fi
done
begin_record link "$program"
printf '%s\0' "${link_words[@]}" >"$record/words"
# The files beside an output are named after it, so only the command as asked puts them in their places.
if [[ ${#sources[@]} == 0 || (${#side_options[@]} != 0 && -z ${GPUBISECT_OWN_UNITS-}) ]]; then
    "$compiler" "${words[@]}"
else
    write_empty_dependencies "$program"
    "$compiler" -Qunused-arguments "${link_words[@]}" "${side_options[@]}" -o "$program"
fi
