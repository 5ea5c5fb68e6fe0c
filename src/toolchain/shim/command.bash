# shellcheck shell=bash disable=SC2034
# The part of the compiler shim that takes a command line apart.

# Defines read_argument, which sets these three by the table of clang's options.
role='' value='' taken=()
# shellcheck source=/dev/null
source "${BASH_SOURCE[0]%/*}/options.bash"

# Given a response file, sets `found` to its words. As in clang, quotes of either kind hold a word together,
# and a backslash makes the next character plain, inside quotes too.
split_response_file() {
    local LC_ALL=C text character word='' quote=''
    text=$(<"$1")
    text=${text#$'\xef\xbb\xbf'}
    found=()
    if [[ $text != *[\\\'\"]* ]]; then
        IFS=$' \t\r\n' read -rd '' -a found <<<"$text"
        return
    fi
    while IFS= read -rN1 character; do
        if [[ $character == \\ ]]; then
            IFS= read -rN1 character
            word+=$character
        elif [[ $character == "$quote" ]]; then
            quote=''
        elif [[ -z $quote && $character == [\'\"] ]]; then
            quote=$character
        elif [[ -n $quote || $character != [[:space:]] ]]; then
            word+=$character
        elif [[ -n $word ]]; then
            found+=("$word")
            word=''
        fi
    done <<<"$text"
}

# Adds the given words to `expanded`, with the words of each response file in its place.
expand_response_files() {
    local word found
    for word; do
        # A file may name itself, so the depth is limited.
        if [[ $word == @* && -f ${word#@} && ${#FUNCNAME[@]} -lt 8 ]]; then
            split_response_file "${word#@}"
            expand_response_files "${found[@]}"
        else
            expanded+=("$word")
        fi
    done
}

# Given an input and the language that was set for it, adds it to the lists that read_command fills.
add_input() {
    local file=$1 language=$2
    # If it is no file, then it is standard input, or the value of an option that the table lacks.
    if [[ ! -f $file || $language == *-header || $language/$file == none/*.@(h|hh|hpp|hxx|H) ]]; then
        is_unusual=yes
    fi
    inputs+=("$file")
    if [[ $language == @(hip|cuda|cl|ir|c|c++) ||
        $language/$file == none/*.@(hip|cu|cl|ll|c|cc|cp|cpp|cxx|c++|C|CC|CPP|CXX|C++) ]]; then
        sources+=("$file")
        languages+=("$language")
        places+=("${#link_words[@]}")
        link_words+=("$file")
    elif [[ $language == none ]]; then
        other_inputs+=("$file")
        link_words+=("$file")
    else
        other_inputs+=(-x "$language" "$file" -x none)
        link_words+=(-x "$language" "$file" -x none)
    fi
}

# Given clang's arguments, sets:
#
# mode                compiling, linking, generating for a command that makes something else than an object
#                     file of one unit, or unusual for a command that can only be run as it is
# output              the file that was asked for, if one is named
# inputs              all files to compile or to link
# sources             those that are translation units, each with its language in `languages`
# other_inputs        the words that name the rest, such as assembly and objects
# options             what shapes a unit's code
# side_options        what asks for files beside the output, with `wants_dependencies` and `dependency_file`
# link_words          the command as a link, in which each source has the position that `places` gives
# header_folders      the folders that options add to the search for headers
# option_files        the other files that options name
read_command() {
    local expanded=() language=none is_unusual=no makes_other_code=no
    mode=linking output='' wants_dependencies=no dependency_file=''
    inputs=() sources=() languages=() other_inputs=() options=() side_options=()
    link_words=() places=() header_folders=() option_files=()
    expand_response_files "$@"
    set -- "${expanded[@]}"
    while (($# > 0)); do
        read_argument "$@"
        shift "${#taken[@]}"
        case $role in
        input) add_input "${taken[0]}" "$language" ;;
        output) output=$value ;;
        language) language=$value ;;
        compile) mode=compiling ;;
        unusual) is_unusual=yes ;;
        dependencies | dependency-file | side-output) side_options+=("${taken[@]}") ;;
        link) link_words+=("${taken[@]}") ;;
        *)
            options+=("${taken[@]}")
            link_words+=("${taken[@]}")
            ;;
        esac
        case $role in
        other-code) makes_other_code=yes ;;
        dependencies) wants_dependencies=yes ;;
        dependency-file) dependency_file=$value ;;
        header-folder) header_folders+=("$value") ;;
        other)
            value=${value:-${taken[0]}}
            if [[ -f ${value##*=} ]]; then
                option_files+=("${value##*=}")
            fi
            ;;
        esac
    done
    if [[ $is_unusual == yes || ${#inputs[@]} == 0 ]]; then
        mode=unusual
    elif [[ $makes_other_code == yes || $output == @(-|/dev/stdout|/dev/null) ]]; then
        mode=unusual
        if [[ ${#inputs[@]} == 1 && ${#sources[@]} == 1 ]]; then
            mode=generating
        fi
    fi
}

# Given the arguments of llc or opt, sets what read_command does. The unit is the one file of IR among them.
read_tool_command() {
    mode=unusual output='' wants_dependencies=no
    sources=() languages=() other_inputs=() options=()
    while (($# > 0)); do
        case $1 in
        -o | --o) output=${2-} && shift ;;
        -o=* | --o=*) output=${1#*=} ;;
        [!-]*.ll | [!-]*.bc | [!-]*.mir) sources+=("$1") ;;
        *) options+=("$1") ;;
        esac
        shift
    done
    if [[ ${#sources[@]} == 1 && -f ${sources[0]} ]]; then
        mode=generating
    fi
}
