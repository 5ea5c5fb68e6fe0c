# shellcheck shell=bash
# The part of the compiler shim that sends a compile through ccache.
#
# ccache's direct mode checks the headers that a unit read last time, and so misses a new file that hides
# one of them. Only that mode hashes a macro. So each compile gets the macro GPUBISECT_FILES, and a new value
# of it makes ccache look at the preprocessed source instead.
#
# Preprocessing is slow, so a unit keeps its value while no file comes or goes whose name it could include.
# A memo for each unit holds the names that it and its headers have ever mentioned, and its values, each
# under a digest of those names and of the checkout's files that bear them.

# Prints the checkout's files, apart from those that no source would include. A link has its target after a tab.
includable_files() {
    find "$GPUBISECT_SOURCE" \( -name CMakeFiles -o -name .git \) -prune \
        -o -type l -printf '%P\t%l\n' -o ! -type d -printf '%P\n' 2>/dev/null |
        LC_ALL=C grep -avE '(^|/)\.ninja|\.([oda]|so[.0-9]*|tmp|log|md|rst|txt|py|ya?ml|cmake)$' | LC_ALL=C sort
}

digest_input() {
    md5sum | cut -c1-32
}

# Given a file of names and one of files, prints a digest of the names and of the files that bear one.
# Every link counts, since it may stand for a folder.
digest_bearers() {
    LC_ALL=C awk -F '[/ ]' 'FILENAME == ARGV[1] { names[$0]; print; next } /\t/ || $NF in names' "$1" "$2" |
        digest_input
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

# Given a unit's output, its sources, `--`, and the command that compiles it.
compile_through_cache() {
    local output=$1 sources=()
    shift
    while [[ $1 != -- ]]; do
        sources+=("$1")
        shift
    done
    local compiler=$2
    shift 2

    # Whoever asks for a list of headers would get none from the cache.
    if [[ -n ${CC_PRINT_HEADERS-} ]] || ! hash awk find xargs 2>/dev/null; then
        exec "$compiler" "$@"
    fi
    # Only clang lists the headers that it reads, so for another compiler every file counts.
    local unit memo draft
    unit="$PWD $output ${sources[*]}"
    memo=$CCACHE_DIR/units/$(digest_input <<<"${unit//"$GPUBISECT_SOURCE"/}")
    if [[ ${compiler##*/} != *clang* ]] || ! draft=$(mkdir -p "$memo" && mktemp -d "$memo/draft.XXXXXX"); then
        exec ccache "$compiler" "-DGPUBISECT_FILES=$(includable_files | digest_input)" "$@"
    fi

    includable_files >"$draft/files"
    cat "$memo/names" >"$draft/names" 2>/dev/null
    local key status
    key=$(digest_bearers "$draft/names" "$draft/files")
    # The value is taken out of the memo, and so is never used again if this compile is killed before the
    # names are up to date.
    if ! mv "$memo/$key" "$draft/value" 2>/dev/null; then
        digest_input </proc/sys/kernel/random/uuid >"$draft/value"
    fi

    CC_PRINT_HEADERS=1 CC_PRINT_HEADERS_FILE=$draft/headers \
        ccache "$compiler" "-DGPUBISECT_FILES=$(<"$draft/value")" "$@"
    status=$?

    # There is no list after a direct hit, which reads no header.
    if [[ ! -e $draft/headers ]]; then
        mv "$draft/value" "$memo/$key"
    elif printf '%s\n' "${sources[@]}" >>"$draft/headers" &&
        mentioned_names "$draft/headers" "$@" >>"$draft/names" 2>/dev/null; then
        LC_ALL=C sort -u -o "$draft/names" "$draft/names"
        mv "$draft/value" "$memo/$(digest_bearers "$draft/names" "$draft/files")"
        mv "$draft/names" "$memo/names"
    fi
    rm -rf "$draft"
    return "$status"
}
