# shellcheck shell=sh
cd procps
{
    have LANGINFO_H LOCALE_H PROGRAM_INVOCATION_NAME PROGRAM_INVOCATION_SHORT_NAME RPMATCH \
        SIGINFO_T_SI_INT STDIO_EXT_H
    cat <<'END'
#define NUMA_DISABLE 1
#define PACKAGE "procps-ng"
#define PACKAGE_NAME "procps-ng"
#define PACKAGE_STRING "procps-ng 4.0.2"
#define PACKAGE_VERSION "4.0.2"
#define VERSION "4.0.2"
END
} >config.h
set -- -include config.h -I. -Ilibrary/include -Ilocal
rm library/diskstats.c library/slabinfo.c library/vmstat.c
wasm-cc -O2 -D_GNU_SOURCE "$@" -c library/*.c local/fileutils.c local/signals.c local/strutils.c
wasm-ar rcs libproc.a ./*.o

rm src/ps/stacktrace.c
program ps "$@" src/ps/*.c libproc.a
for name in free pgrep pidof uptime; do
    program "$name" "$@" "src/$name.c" libproc.a
done
