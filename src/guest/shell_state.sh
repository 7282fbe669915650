# shellcheck shell=bash
# Takes a shell to the state $2, and adds the variables that follow the code, $3, for that code alone.

# Writes the state as a script in three parts, each ending with a NUL. The second has a variable on each line.
__belljar_keep() (
    set -- "$SHELLOPTS"
    builtin set +aeuvx
    builtin trap - DEBUG ERR RETURN
    builtin eval "$__belljar_undo"
    builtin shopt -p
    builtin umask -p
    builtin printf 'builtin cd -- %q\n\0' "$PWD"
    builtin declare -p
    builtin printf '\0'
    builtin unset -f __belljar_keep
    builtin declare -f
    builtin alias -p
    builtin printf '__belljar_options=%q\n\0' "-o ${1//:/ -o }"
) >&254

__belljar_code=$3 __belljar_undo='' __belljar_options='-o braceexpand'
shopt -s expand_aliases
eval "$2"
shift 3
while (($#)); do
    __belljar_name=${1%%=*}
    __belljar_undo+="builtin unset -v $__belljar_name; ${!__belljar_name@A}"$'\n'
    builtin export -- "${1?}"
    shift
done
trap '{ __belljar_keep; } 2>/dev/null' EXIT
