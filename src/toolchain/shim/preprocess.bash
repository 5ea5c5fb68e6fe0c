#!/bin/bash
# ccache knows a unit by what the preprocessor prints, and calls this with the command for that.
#
# A HIP unit is compiled for the host and for each GPU, and each of those sees other macros and headers. Some of
# clang's drivers preprocess only for the host, and some compress what they print. So each half is asked for here.

words=()
while (($# > 0)); do
    if [[ $1 == -o ]]; then
        exec >"$2"
        shift
    else
        words+=("$1")
    fi
    shift
done

plain=(-Qunused-arguments --no-gpu-bundle-output)
if "${words[@]}" "${plain[@]}" --cuda-host-only; then
    exec "${words[@]}" "${plain[@]}" --cuda-device-only
fi
# A compiler that refuses those options has no halves. If the fault is in the source, this fails as well.
exec "${words[@]}"
