# shellcheck shell=bash disable=SC2154
# The part of the compiler shim that runs clang's front end, optimiser and back end as three processes, with
# IR between them. It asks the driver for the jobs of a compile, and runs them itself.

# Given a job, runs it, and reports a crash as the driver would.
run_job() {
    local status
    "$@"
    status=$?
    if ((status == 128 + 11)); then
        echo "clang: error: unable to execute command: Segmentation fault" >&2
    elif ((status == 128 + 6)); then
        echo "clang: error: unable to execute command: Aborted" >&2
    fi
    return $((status != 0))
}

# Given a job, says whether it turns the half that is split into code.
is_to_be_split() {
    local half=host
    [[ " $* " != *" -triple amdgcn"* ]] || half=device
    [[ $2 == -cc1 && $half == "$split_side" && " $* " != *" -disable-llvm-passes "* ]] &&
        [[ " $* " == *" "@(-emit-obj|-S|-emit-llvm|-emit-llvm-bc)" "* ]]
}

# Given a job, sets `action` and `product` to what it does and where that goes, `source_job` to the rest of
# it, and `ir_job` to the part of that which applies to IR.
read_job() {
    source_job=() ir_job=()
    while (($# > 0)); do
        case $1 in
        -emit-obj | -S | -emit-llvm | -emit-llvm-bc) action=$1 ;;
        -o) product=$2 && shift ;;
        -x) source_job+=("$1" "$2" "$3") && shift 2 ;;
        -mlink-builtin-bitcode | -mlink-bitcode-file | -dependency-file | -include-pch)
            source_job+=("$1" "$2") && shift
            ;;
        *) source_job+=("$1") && ir_job+=("$1") ;;
        esac
        shift
    done
}

# Given a part's name and its job, makes the IR that the part hands on, or borrows it. The record says in
# which part a compile failed.
make_ir() {
    local part=$1
    shift
    if [[ $borrowed_up_to == "$part" || $borrowed_up_to == optimiser ]]; then
        cp "$GPUBISECT_LENT_UNITS/$id/$part.bc" "$record/$part.bc"
        return
    fi
    printf %s "$part" >"$record/failed"
    run_job "$@" -emit-llvm-bc -emit-llvm-uselists -o "$record/$part.bc"
}

# Runs the back end of the job that run_job_in_parts has read.
run_back_end() {
    local job=("${ir_job[@]}" -disable-llvm-passes)
    if [[ $spares_selection != true ]]; then
        run_job "${job[@]}" "${back_end_words[@]}" "$action" -o "$product" -x ir "$record/optimiser.bc"
        return
    fi
    run_job "${job[@]}" "${back_end_words[@]}" -mllvm -stop-before=amdgpu-isel -S -o "$scratch/stopped.mir" \
        -x ir "$record/optimiser.bc" || return
    # The IR is the first document of that file. As text, it can be read only if its names are kept.
    sed -n '1d; /^\.\.\.$/q; p' "$scratch/stopped.mir" >"$scratch/stopped.ll"
    run_job "${job[@]/#-discard-value-names/-disable-llvm-passes}" -mllvm -start-before=amdgpu-isel "$action" \
        -o "$product" -x ir "$scratch/stopped.ll"
}

run_job_in_parts() {
    local action product source_job ir_job option status optimiser_words=() back_end_words=()
    read_job "$@"
    for option in "${optimiser_options[@]}"; do
        optimiser_words+=(-mllvm "$option")
    done
    for option in "${back_end_options[@]}"; do
        back_end_words+=(-mllvm "$option")
    done
    make_ir front-end "${source_job[@]}" -disable-llvm-passes || return
    make_ir optimiser "${ir_job[@]}" "${optimiser_words[@]}" -x ir "$record/front-end.bc" 2>"$record/optimiser-log"
    status=$?
    grep -av '^BISECT: ' "$record/optimiser-log" >&2
    ((status == 0)) || return "$status"
    printf %s back-end >"$record/failed"
    run_back_end || return
    : >"$record/failed"
    # Only IR that no limit has touched is ever borrowed.
    if ((${#optimiser_options[@]} > 0)); then
        rm "$record"/*.bc
    fi
}

# Given a line that `clang -###` printed, sets `job` to its words. The driver quotes each as the shell does, apart from
# backticks. It fails on any other line, such as half of a job that has a line break in a word.
read_job_line() {
    local LC_ALL=C quoted_words='^( "([^"\$]|\\["\$])*")+$'
    [[ $1 =~ $quoted_words ]] || return
    # An array that eval assigns would have a byte more in front of each \x01 and \x7f.
    eval "set -- ${1//\`/\\\`}"
    job=("$@")
}

# Given clang's arguments, runs the jobs of that compile, and splits those of the chosen half.
compile_in_parts() {
    local line job word option jobs=() link_words=()
    # Under the new offload driver the back end runs in a link within the compile.
    for option in "${back_end_options[@]}"; do
        link_words+=(-Xoffload-linker "-mllvm=$option" -Xoffload-linker --lto-partitions=1)
    done
    mapfile -t jobs < <(TMPDIR=$scratch "$compiler" -### "$@" "${link_words[@]}" 2>&1 | grep -a '^ "')
    if [[ ${#jobs[@]} == 0 && -z $borrowed_up_to ]]; then
        "$compiler" "$@"
        return
    fi
    for line in "${jobs[@]}"; do
        if ! read_job_line "$line"; then
            echo "gpubisect cannot read this job of clang's:$line" >&2
            return 1
        fi
        for word in "${job[@]}"; do
            [[ $word != "$scratch"/*/* ]] || mkdir -p "${word%/*}"
        done
        if is_to_be_split "${job[@]}"; then
            run_job_in_parts "${job[@]}" || return
        else
            run_job "${job[@]}" || return
        fi
    done
    # A compile that was to borrow IR and did not would pass for the crossing of two compilers.
    [[ -z $borrowed_up_to || -e $record/optimiser.bc ]]
}
