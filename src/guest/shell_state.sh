# shellcheck shell=bash
# Takes a shell to the state that $2 and $3 hold, for the code $4. Further arguments are variables to set.

# Writes the state as two scripts, each ending with a NUL. The first has a variable on each line.
__belljar_keep() (
    __belljar_options="+Bh +o interactive-comments ${SHELLOPTS:+-o ${SHELLOPTS//:/ -o }} --"
    builtin set +aeuvx +o posix
    builtin trap - DEBUG ERR RETURN
    # One at a time, since a list would be joined by the cell's IFS.
    for __belljar_argument; do
        __belljar_options+=" ${__belljar_argument@Q}"
    done
    # Inside a function, its locals would pass for globals.
    ((${#FUNCNAME[@]} == 1)) || builtin exit 0
    builtin unset -f __belljar_keep
    {
        builtin declare -p
        builtin printf '\0builtin shopt -s extglob\n'
        builtin declare -f
        builtin shopt -p
        builtin umask -p
        builtin printf 'builtin cd -- %q\nbuiltin unset -v OLDPWD\n' "$PWD"
        builtin declare -p OLDPWD
        for ((__belljar_index = ${#DIRSTACK[@]} - 1; __belljar_index > 0; __belljar_index--)); do
            builtin printf 'builtin pushd -n -- %q >/dev/null\n' "${DIRSTACK[__belljar_index]}"
        done
        builtin printf '__belljar_options=%q\n' "$__belljar_options"
        builtin alias -p
        builtin printf '\0'
    } >&254
)

__belljar_code=$4 __belljar_options='-o braceexpand --' __belljar_status=''
eval "$2"
eval "${3:-shopt -s expand_aliases}"
builtin shift 4
for __belljar_assignment; do
    builtin unset -n "${__belljar_assignment%%=*}"
    builtin unset -v "${__belljar_assignment%%=*}" && builtin export -- "${__belljar_assignment?}"
done
builtin trap '{ [[ $__belljar_status ]] || __belljar_keep "$@"; } 2>/dev/null' EXIT
