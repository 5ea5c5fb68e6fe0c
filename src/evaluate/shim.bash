#!/bin/bash
# The compiler shim. It stands between a build and clang, and is given the compiler and its arguments.
# It is a script so that it runs inside every root, whatever C library that has.
#
# GPUBISECT_SHIM_RULES  a file that sets the four variables below
# GPUBISECT_UNITS       where to record each unit and each link; if unset, nothing is recorded
# GPUBISECT_OWN_UNITS   an earlier record under this toolchain, whose objects are used again
# GPUBISECT_LENT_UNITS  an earlier record under another toolchain, for the borrowed units

compiler=$1
shift
if [[ -n ${GPUBISECT_SHIM_INSIDE-} || -z ${GPUBISECT_SHIM_RULES-} ]]; then
    exec "$compiler" "$@"
fi
# hipcc and the shim's own stand-in for clang come back here with the real compiler.
if [[ ${compiler##*/} == hipcc* || $compiler == "${GPUBISECT_SHIM_RULES%/*}"/* ]]; then
    exec "$compiler" "$@"
fi
export GPUBISECT_SHIM_INSIDE=1

last_flags=()
caches=no
declare -A borrowed=() unit_flags=()
# shellcheck source=/dev/null
source "$GPUBISECT_SHIM_RULES"

# Moves the suite's and the variant's flags to the end, where they win. Only clang is given them unasked.
words=("$@")
count=${#last_flags[@]}
if ((count > 0)) && [[ ${compiler##*/} == *clang* ]]; then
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
set -- "${words[@]}"

mode=linking output='' language=none dependency_file=''
options=() dependency_options=() sources=() languages=() link_words=() places=()
while (($# > 0)); do
    case $1 in
    -o) output=$2; shift ;;
    -x) language=$2; shift ;;
    -x*) language=${1#-x} ;;
    -c) [[ $mode == other ]] || mode=compiling ;;
    -E | -S | -M | -MM | -fsyntax-only | -emit-llvm | --*-device-only | '-###') mode=other ;;
    -MF) dependency_file=$2; dependency_options+=("$1" "$2"); shift ;;
    -MT | -MQ) dependency_options+=("$1" "$2"); shift ;;
    -MD | -MMD | -MP) dependency_options+=("$1") ;;
    -L | -l | -z | -Xlinker) link_words+=("$1" "$2"); shift ;;
    -L* | -l* | -Wl,* | --hip-link | -shared | -rdynamic) link_words+=("$1") ;;
    -[DIU] | -include | -isystem | -iquote | -idirafter | -mllvm | -Xclang | -Xarch_* | -target)
        options+=("$1" "$2"); link_words+=("$1" "$2"); shift ;;
    -* | @*) options+=("$1"); link_words+=("$1") ;;
    *.hip | *.cu | *.cpp | *.cc | *.cxx | *.C | *.c)
        sources+=("$1"); languages+=("$language"); places+=("${#link_words[@]}"); link_words+=("$1") ;;
    *) link_words+=("$1") ;;
    esac
    shift
done

# What a configure step compiles is no part of the program.
if [[ "$PWD/ ${sources[*]}" == @(*/CMakeFiles/*|*conftest.*) ]]; then
    mode=other
fi

# Becomes the command that the build asked for, through the cache if that can serve it.
exec_as_asked() {
    if [[ $mode != compiling || $caches == no ]]; then
        exec "$compiler" "${words[@]}"
    fi
    # shellcheck source=src/engine/evaluate/shim_cache.bash
    source "${GPUBISECT_SHIM_RULES%/*}/cache"
    compile_through_cache "$output" "${sources[@]}" -- "$compiler" "${words[@]}"
    exit
}

# Only clang's units are recorded, since other compilers do not know the options that this takes.
if [[ -z ${GPUBISECT_UNITS-} || $mode == other || ${compiler##*/} != *clang* ]]; then
    exec_as_asked
fi

# Prints a path from the top of the checkout, which is the same in every tree.
from_checkout() {
    realpath --canonicalize-missing --no-symlinks --relative-to="$GPUBISECT_SOURCE" -- "$1"
}

# Given a unit's name or "link", and an output. Sets `id`, and begins the folder `record`.
begin_record() {
    id=$(printf '%s\0' "${GPUBISECT_TEST-}" "$1" "$(from_checkout "$2")" | md5sum)
    id=${id%% *}
    record=$GPUBISECT_UNITS/$id
    mkdir -p "$record"
    printf %s "$PWD" >"$record/folder"
    printf %s "$2" >"$record/output"
    printf %s "${GPUBISECT_TEST-}" >"$record/test"
}

# Given a source, its language, its object, and the output that the build asked for.
compile_unit() {
    local source=$1 language=$2 object=$3 unit flags=() status
    unit=$(realpath --canonicalize-missing --no-symlinks --relative-base="$GPUBISECT_SOURCE" -- "$source")
    begin_record "$unit" "$4"
    printf %s "$unit" >"$record/unit"
    printf '%s\0' "${options[@]}" >"$record/words"
    eval "flags=(${unit_flags[$unit]-})"
    local saved=${GPUBISECT_OWN_UNITS-/nonexistent}/$id/object
    if [[ -n ${borrowed[$unit]-} ]]; then
        saved=$GPUBISECT_LENT_UNITS/$id/object
    elif [[ ${#flags[@]} != 0 || ! -e $saved ]]; then
        if [[ $mode == compiling && ${#sources[@]} == 1 && ${#flags[@]} == 0 ]]; then
            # The search over releases has most likely left this very compile in the cache.
            (exec_as_asked) 2>"$record/log"
        else
            "$compiler" -Qunused-arguments "${options[@]}" "${dependency_options[@]}" "${flags[@]}" \
                -c -x "$language" "$source" -o "$object" 2>"$record/log"
        fi
        status=$?
        grep -av '^BISECT: ' "$record/log" >&2
        if ((status != 0)); then
            : >"$record/failed"
        elif [[ -z ${GPUBISECT_OWN_UNITS-} ]]; then
            cp -- "$object" "$record/object"
        fi
        return "$status"
    fi
    if [[ -n $dependency_file ]]; then
        printf '%s:\n' "$object" >"$dependency_file"
    fi
    cp -- "$saved" "$object"
}

if [[ $mode == compiling ]]; then
    for at in "${!sources[@]}"; do
        stem=${sources[at]##*/}
        object=${output:-${stem%.*}.o}
        compile_unit "${sources[at]}" "${languages[at]}" "$object" "$object" || exit
    done
    exit 0
fi

# A command that compiles and links is split, so that each of its units can be treated alone.
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
for at in "${!sources[@]}"; do
    compile_unit "${sources[at]}" "${languages[at]}" "$scratch/$at.o" "${output:-a.out}" || exit
    link_words[places[at]]=$scratch/$at.o
    if [[ ${languages[at]} == hip || ${sources[at]} == *.hip ]]; then
        link_words+=(--hip-link)
    fi
done
if [[ -z $output && ${#sources[@]} == 0 && ${link_words[*]} != *.o* ]]; then
    exec "$compiler" "${words[@]}"
fi
begin_record link "${output:-a.out}"
printf '%s\0' "${link_words[@]}" >"$record/words"
"$compiler" -Qunused-arguments "${link_words[@]}" -o "${output:-a.out}"
