# shellcheck shell=sh

# `=~` gets GNU's matcher, which gawk carries. musl's takes other patterns, and fewer.
mkdir regex
cp gawk/support/regex.h regex
echo '#include <stdbool.h>' >regex/config.h
for source in gawk/support/regex.c gawk/support/malloc/dynarray_*.c; do
    name=${source##*/}
    wasm-cc -O2 -D_GNU_SOURCE -Iregex -Igawk/support -c "$source" -o "regex/${name%.c}.o"
done
regex=$PWD/regex
rm regex/config.h

cd bash

# WebAssembly has no `main` of three parameters.
edit shell.c 's/^#ifdef __OPENNT$/#if 1/'
# A loop of builtins makes no system call, so traps would never run without this.
edit execute_cmd.c 's/^  run_pending_traps ();$/  __belljar_deliver_signals (); QUIT; &/'
# On Linux, bash crashes at about this depth. Here it would go on, ever more slowly, until its timeout.
edit execute_cmd.c 's/^  if (funcnest_max > 0 && funcnest >= funcnest_max)$/  if (funcnest >= (funcnest_max > 0 ? funcnest_max : 8192))/'
edit execute_cmd.c 's/internal_error (_("%s: command not found"), pathname);/& explain_missing (pathname);/'
{
    echo '_Bool __belljar_deliver_signals (void); void explain_missing (const char *);'
    cat execute_cmd.c "$RECIPES/programs/missing.c"
} >execute_cmd.new
mv execute_cmd.new execute_cmd.c

CC_FOR_BUILD=host-cc CFLAGS_FOR_BUILD=-std=gnu89 CPPFLAGS="-DNO_MAIN_ENV_ARG -I$regex" configure \
    --host=m32r-unknown-linux-gnu --without-bash-malloc --disable-net-redirections \
    bash_cv_dev_fd=standard bash_cv_dev_stdin=present bash_cv_job_control_missing=present \
    bash_cv_sys_named_pipes=present bash_cv_func_sigsetjmp=present bash_cv_getcwd_malloc=yes \
    bash_cv_printf_a_format=yes bash_cv_ulimit_maxfds=no bash_cv_unusable_rtsigs=no \
    bash_cv_wcwidth_broken=no bash_cv_getenv_redef=no bash_cv_wexitstatus_offset=8 \
    bash_cv_func_strcoll_broken=no bash_cv_func_snprintf=yes bash_cv_func_vsnprintf=yes \
    bash_cv_func_strtoimax=no ac_cv_func_sbrk=no ac_cv_func_dlopen=no ac_cv_lib_dl_dlopen=no
edit Makefile 's/^Machine = .*/Machine = wasm32/; s/^MACHTYPE = .*/MACHTYPE = wasm32-unknown-linux-gnu/'
echo '#define PIPESIZE 65536' >builtins/pipesize.h
edit builtins/Makefile 's/^pipesize\.h:.*/unused:/'
make -j"$JOBS" bash LOCAL_LIBS="$(echo "$regex"/*.o)"
module bash
