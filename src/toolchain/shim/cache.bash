# shellcheck shell=bash disable=SC2154
# The part of the compiler shim that sends a compile through ccache. It uses what read_command has set.
#
# ccache has two ways to find a compile. It can preprocess the unit, which is always right and takes ten times as
# long as the other way. Or it can check only the headers that the unit read last time, in its direct mode, which
# misses a new file that hides one of them.
#
# Only the direct mode hashes a macro's definition. So each compile gets the macro GPUBISECT_FILES, and a new value
# of it makes ccache preprocess. A unit keeps its value while no file comes or goes whose name it could include.
# A memo for each unit holds the names that it and its headers have ever mentioned. It also holds the unit's
# values, each under a digest of those names and of the files that bear them.

# Gives ccache our settings in place of the user's, some of which would let it miss a change.
configure_ccache() {
    local name extra_files
    for name in "${!CCACHE_@}"; do
        [[ $name == CCACHE_@(MAXSIZE|LOGFILE) ]] || unset "$name"
    done
    # With this, ccache would store the whole build's list of headers as an output of one unit.
    unset SUNPRO_DEPENDENCIES
    # ccache hashes this list, which has the folder of GCC's stand-ins. That folder is another in each tree.
    case ${COMPILER_PATH-} in
    "$GPUBISECT_SHIM_TREE"/*:*) COMPILER_PATH=${COMPILER_PATH#*:} ;;
    "$GPUBISECT_SHIM_TREE"/*) unset COMPILER_PATH ;;
    esac
    # ccache looks only at the compiler's own file, and not at its libraries or at most files that options name.
    printf -v extra_files ':%s' "$shim_folder/identity" "${option_files[@]}"
    export CCACHE_DIR=$cache_folder/${GPUBISECT_SHIM_CACHE-} CCACHE_CONFIGPATH=$cache_folder/ccache.conf
    export CCACHE_EXTRAFILES=${extra_files#:}
    export CCACHE_BASEDIR=$GPUBISECT_SHIM_TREE CCACHE_NOHASHDIR=1
    # ccache would split a path at its spaces, so it is given a name.
    export CCACHE_PREFIX_CPP=gpubisect-preprocess PATH=$shim_folder/bin:$PATH
}

# Prints the files that the unit could include, apart from those of the system and of ROCm: all in the checkout,
# and in the other folders that it searches. A link to a folder has its target after a tab.
includable_files() {
    local checkout folder folders=() from_environment
    IFS=: read -ra from_environment <<<"${CPATH-}:${C_INCLUDE_PATH-}:${CPLUS_INCLUDE_PATH-}"
    while IFS= read -r folder; do
        if [[ ${#folders[@]} == 0 ]]; then
            checkout=$folder
            folders+=("$folder")
        elif [[ $folder/ != @("$checkout"|/usr|"${ROCM_PATH:-/usr}")/* ]]; then
            folders+=("$folder")
        fi
    done < <(realpath --quiet --canonicalize-existing -- \
        "$GPUBISECT_SOURCE" . "${header_folders[@]}" "${from_environment[@]}")
    # Each path begins with its folder's position, since the folder's own path differs between trees.
    for folder in "${!folders[@]}"; do
        find "${folders[folder]}" \( -name CMakeFiles -o -name .git \) -prune \
            -o -type l -xtype d -printf "$folder/%P\t%l\n" -o -xtype f -printf "$folder/%P\n" 2>/dev/null
    done
}

digest_input() {
    md5sum | cut -c1-32
}

# Given a file of names and one of files, prints a digest of the names and of the files that bear one.
# Every link to a folder counts, since any file may lie behind it.
digest_bearers() {
    LC_ALL=C awk -F '[/ ]' 'FILENAME == ARGV[1] { names[$0]; print; next } /\t/ || $NF in names' "$1" "$2" |
        LC_ALL=C sort | digest_input
}

# Given a file of paths and a command, prints the names of those files, and each word that a quote or
# a > follows in their directives or in the command. It fails if a file cannot be read.
mentioned_names() (
    set -o pipefail
    export LC_ALL=C
    awk -F '[/ ]' '{ print $NF }' "$1"
    { echo "# ${*:2}" && sort -u "$1" | xargs -d '\n' cat --; } | awk '
        /#/ || is_continued {
            is_continued = /\\\r?$/
            gsub(/[>"]/, "> ")
            for (at = split($0, words, /[<\/ \t]/); at > 0; at--)
                if (sub(/>$/, "", words[at])) print words[at]
        }'
)

compile_through_cache() {
    configure_ccache
    local unit="$PWD $output ${inputs[*]}" memo draft key status sample
    memo=$cache_folder/units/$(digest_input <<<"${unit//"$GPUBISECT_SOURCE"/}")
    # The memo is made from clang's list of the headers that it reads. Where the compiler gives no such list,
    # or the whole list is wanted elsewhere, the unit is always preprocessed.
    if ! is_clang || [[ -n ${CC_PRINT_HEADERS-} && -z ${GPUBISECT_SAMPLES_HEADERS-} ]] ||
        ! hash awk find xargs 2>/dev/null || ! draft=$(mkdir -p "$memo" && mktemp -d "$memo/draft.XXXXXX"); then
        CCACHE_NODIRECT=1 ccache "$compiler" "${words[@]}"
        status=$?
        # GCC has no stand-ins here, so its file of dependencies is added to the build's list in their place.
        if ! is_clang && [[ $wants_dependencies == yes && -n ${GPUBISECT_GCC_HEADERS-} ]]; then
            cat -- "${dependency_file:-${output%.*}.d}" 2>/dev/null >>"$GPUBISECT_GCC_HEADERS"
        fi
        return "$status"
    fi

    includable_files >"$draft/files"
    cat "$memo/names" >"$draft/names" 2>/dev/null
    key=$(digest_bearers "$draft/names" "$draft/files")
    # The value is taken out of the memo, and so is never used again if this compile is killed before the
    # names are up to date.
    if ! mv "$memo/$key" "$draft/value" 2>/dev/null; then
        digest_input </proc/sys/kernel/random/uuid >"$draft/value"
    fi

    CC_PRINT_HEADERS=1 CC_PRINT_HEADERS_FILE=$draft/headers \
        ccache "$compiler" "-DGPUBISECT_FILES=$(<"$draft/value")" "${words[@]}"
    status=$?

    # The build's list shows which install its headers came from. One header of each folder is enough for that,
    # and this sample is kept for the direct hits of the same command.
    if [[ -n ${GPUBISECT_SAMPLES_HEADERS-} ]]; then
        sample=$memo/sample-$(echo "$compiler ${words[*]//"$GPUBISECT_SHIM_TREE"/}" |
            cat - "$shim_folder/identity" "${inputs[@]}" | digest_input)
        if [[ -e $draft/headers ]]; then
            awk '{ folder = $0; sub("[^/]*$", "", folder) } !seen[folder]++' "$draft/headers" >"$draft/sample"
            mv "$draft/sample" "$sample"
        fi
        cat "$sample" >>"$CC_PRINT_HEADERS_FILE" 2>/dev/null
    fi

    # There is no list after a direct hit, which reads no header.
    if [[ ! -e $draft/headers ]]; then
        mv "$draft/value" "$memo/$key"
    elif printf '%s\n' "${inputs[@]}" >>"$draft/headers" &&
        mentioned_names "$draft/headers" "${options[@]}" >>"$draft/names" 2>/dev/null; then
        LC_ALL=C sort -u -o "$draft/names" "$draft/names"
        mv "$draft/value" "$memo/$(digest_bearers "$draft/names" "$draft/files")"
        mv "$draft/names" "$memo/names"
    fi
    rm -rf "$draft"
    return "$status"
}
