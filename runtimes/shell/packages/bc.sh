# shellcheck shell=sh
cd bc
{
    have ERRNO_H FSTAT ISGRAPH LIMITS_H SETVBUF STDARG_H STDDEF_H STDLIB_H STRING_H STRTOL \
        SYS_STAT_H UNISTD_H VPRINTF
    cat <<'END'
#define STDC_HEADERS 1
#define PACKAGE "bc"
#define VERSION "1.07.1"
#define DC_VERSION "1.4.1"
#define BC_COPYRIGHT "Copyright 1991-1994, 1997, 1998, 2000, 2004, 2006, 2008, 2012-2017 Free Software Foundation, Inc."
#define DC_COPYRIGHT "Copyright 1994, 1997, 1998, 2000, 2001, 2003-2006, 2008, 2010, 2012-2017 Free Software Foundation, Inc."
END
} >config.h
set -- -DHAVE_CONFIG_H -I. -Ibc -Ih lib/number.c

# bc compiles its own mathematical library.
echo '{0}' >bc/libmath.h
host-cc -std=gnu99 "$@" bc/*.c -o first-bc
./first-bc -c bc/libmath.b >libmath.code
{
    echo '{'
    sed '$d' libmath.code | sed 's/.*/"&",/'
    echo '0}'
} >bc/libmath.h

program bc "$@" bc/*.c
program dc "$@" dc/*.c
