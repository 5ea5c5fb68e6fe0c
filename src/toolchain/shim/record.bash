# shellcheck shell=bash disable=SC2154
# The part of the compiler shim that records units and links, and treats single units as the rules say. It
# uses what read_command has set.

# shellcheck source=src/toolchain/shim/split.bash
source "$shim_folder/split.bash"

# Given a unit's name or "link", and an output. Sets `id`, which is the same in every tree, and begins the
# folder `record`.
begin_record() {
    local from_checkout
    from_checkout=$(realpath --canonicalize-missing --no-symlinks --relative-to="$GPUBISECT_SOURCE" -- "${2:-.}")
    id=$(printf '%s\0' "${GPUBISECT_TEST-}" "$1" "$from_checkout" | md5sum)
    id=${id%% *}
    record=$GPUBISECT_UNITS/$id
    mkdir -p "$record"
    printf %s "$PWD" >"$record/folder"
    printf %s "$2" >"$record/output"
    printf %s "${GPUBISECT_TEST-}" >"$record/test"
    printf %s "$tool" >"$record/tool"
}

# Runs a command and keeps its log. The record counts as failed until the command has succeeded, so that a
# command that never ends is known too.
run_recorded() {
    local status
    : >"$record/failed"
    "$@" 2>"$record/log"
    status=$?
    grep -av '^BISECT: ' "$record/log" >&2
    ((status != 0)) || rm "$record/failed"
    return "$status"
}

# Given an output that was not made by the command as asked. A build may count on its file of dependencies.
write_empty_dependencies() {
    if [[ $wants_dependencies == yes ]]; then
        printf '%s:\n' "$1" >"${dependency_file:-${1%.*}.d}"
    fi
}

# Given a unit's position among the sources, its object, whether it is split, and flags to add.
compile_unit() {
    local at=$1 object=$2 is_split=$3 command=("${words[@]}")
    shift 3
    if [[ $mode == linking ]]; then
        command=("${options[@]}" -c -x "${languages[at]}" "${sources[at]}" -o "$object")
    elif ((${#sources[@]} > 1)) || [[ ${#other_inputs[@]} != 0 && -z $output ]]; then
        command=("${options[@]}" "${side_options[@]}" -c -x "${languages[at]}" "${sources[at]}" -o "$object")
    elif [[ $# == 0 && -z $is_split ]]; then
        # The search over releases has most likely left this very compile in the cache.
        (exec_as_asked)
        return
    fi
    if [[ $tool != clang ]]; then
        "$compiler" "${command[@]}" "$@"
    elif [[ -n $is_split ]]; then
        compile_in_parts -Qunused-arguments "${command[@]}" "$@"
    else
        "$compiler" -Qunused-arguments "${command[@]}" "$@"
    fi
}

# Given a unit's position among the sources. Records the options of its LLVM, and its IR with the lines of
# its functions.
inspect_unit() {
    local at=$1 programs=${compiler%/*} half
    if [[ $tool == clang ]]; then
        programs=$("$compiler" -print-prog-name=opt)
        programs=${programs%/*}
    fi
    "$programs/opt" --help-list-hidden >"$record/options-help"
    "$programs/llc" -print-all-options -o /dev/null </dev/null >"$record/options-values"
    if [[ ${sources[at]} == *.ll || $tool != clang ]]; then
        cp -- "${sources[at]}" "$record/device.ll"
        return
    fi
    for half in device host; do
        "$compiler" -Qunused-arguments "${options[@]}" "--cuda-$half-only" -S -emit-llvm -gline-tables-only \
            -Xclang -disable-llvm-passes "-fdebug-prefix-map=$GPUBISECT_SOURCE=." \
            -x "${languages[at]}" "${sources[at]}" -o "$record/$half.ll"
    done
}

# Given a unit's position among the sources, its object, and the output that the build asked for. Records the
# unit, and makes its object: by a compile, or by a copy from an earlier record. The object's name is empty
# where the command leaves no file that we know of.
make_unit() {
    local at=$1 object=$2 asked_output=$3 unit flags=()
    unit=$(realpath --canonicalize-missing --no-symlinks --relative-base="$GPUBISECT_SOURCE" -- "${sources[at]}")
    begin_record "$unit" "$asked_output"
    printf %s "$unit" >"$record/unit"
    printf '%s\0' "${options[@]}" >"$record/words"
    if [[ $unit == "$inspected_unit" ]]; then
        inspect_unit "$at" 2>/dev/null
    fi
    eval "flags=(${unit_flags[$unit]-})"
    local saved=${GPUBISECT_OWN_UNITS-/nonexistent}/$id/object
    if [[ -n ${borrowed[$unit]-} ]]; then
        saved=$GPUBISECT_LENT_UNITS/$id/object
        [[ -n $object ]] || return 0
    elif [[ ${#flags[@]} != 0 || -n ${split_units[$unit]-} || ! -e $saved ]]; then
        run_recorded compile_unit "$at" "$object" "${split_units[$unit]-}" "${flags[@]}" || return
        if [[ -z ${GPUBISECT_OWN_UNITS-} && -n $object ]]; then
            cp -- "$object" "$record/object"
        fi
        return
    fi
    write_empty_dependencies "$asked_output"
    cp -- "$saved" "$object"
}

record_generating() {
    local object=$output
    [[ $output != @(-|/dev/*) ]] || object=''
    make_unit 0 "$object" "$output"
}

record_compiling() {
    local at stem object
    # One output for several units is an error, which clang can word best.
    if [[ ${#sources[@]} == 0 || (${#sources[@]} != 1 && -n $output) ]]; then
        exec_as_asked
    fi
    for at in "${!sources[@]}"; do
        stem=${sources[at]##*/}
        object=${output:-${stem%.*}.o}
        make_unit "$at" "$object" "$object" || return
    done
    if [[ ${#other_inputs[@]} != 0 && -z $output ]]; then
        "$compiler" -Qunused-arguments "${options[@]}" "${side_options[@]}" -c "${other_inputs[@]}"
    fi
}

# A command that compiles and links is taken apart, so that each of its units can be treated alone.
record_linking() {
    local program=${output:-a.out} at
    for at in "${!sources[@]}"; do
        make_unit "$at" "$scratch/$at.o" "$program" || return
        link_words[places[at]]=$scratch/$at.o
        if [[ ${languages[at]} == hip || ${sources[at]} == *.hip ]]; then
            link_words+=(--hip-link)
        fi
    done
    begin_record link "$program"
    printf '%s\0' "${link_words[@]}" >"$record/words"
    # The files beside an output are named after it, so only the command as asked puts them in their places.
    if [[ ${#sources[@]} == 0 || (${#side_options[@]} != 0 && -z ${GPUBISECT_OWN_UNITS-}) ]]; then
        run_recorded "$compiler" "${words[@]}" "${link_flags[@]}"
    else
        write_empty_dependencies "$program"
        run_recorded "$compiler" -Qunused-arguments "${link_words[@]}" "${side_options[@]}" "${link_flags[@]}" \
            -o "$program"
    fi
}

record_command() {
    scratch=$(mktemp -d) || exit
    trap 'rm -rf "$scratch"' EXIT
    "record_$mode"
}
