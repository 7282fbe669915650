# shellcheck shell=sh
cd make
{
    have ALLOCA_H ATEXIT DIRENT_H DUP DUP2 FCNTL_H FDOPEN FILENO FORK GETCWD GETGROUPS GETLOADAVG \
        GETRLIMIT GETTIMEOFDAY CLOCK_GETTIME INTTYPES_H ISATTY LIMITS_H LOCALE_H LSTAT MEMORY_H \
        MEMPCPY MEMRCHR MKSTEMP MKTEMP PIPE PSELECT READLINK REALPATH SA_RESTART SETLINEBUF \
        SETRLIMIT SETVBUF SIGACTION STDINT_H STDLIB_H STPCPY STRCASECMP STRCOLL STRDUP STRERROR \
        STRINGS_H STRING_H STRNCASECMP STRNDUP STRSIGNAL STRUCT_DIRENT_D_TYPE SYS_PARAM_H \
        SYS_RESOURCE_H SYS_SELECT_H SYS_STAT_H SYS_TIME_H SYS_TYPES_H SYS_WAIT_H TTYNAME UMASK \
        UNISTD_H WAITPID DECL_BSD_SIGNAL
    cat <<'END'
#define FILE_TIMESTAMP_HI_RES 1
#define INCLUDEDIR "/usr/include"
#define LIBDIR "/usr/lib"
#define LOCALEDIR "/usr/share/locale"
#define MAKE_HOST "wasm32-unknown-linux-gnu"
#define MAKE_JOBSERVER 1
#define MAKE_SYMLINKS 1
#define PACKAGE "make"
#define PACKAGE_VERSION "4.3"
#define PATH_SEPARATOR_CHAR ':'
#define SCCS_GET "get"
#define STDC_HEADERS 1
#define ST_MTIM_NSEC st_mtim.tv_nsec
#define TIME_WITH_SYS_TIME 1
#define VERSION "4.3"
END
} >src/config.h
# musl's `glob` cannot be given make's cache of folders.
cp lib/glob.in.h src/glob.h
cd src
# WebAssembly has no `main` of three parameters.
edit main.c 's/^main (int argc, char \*\*argv, char \*\*envp)/main (int argc, char **argv)/
    s/envp/environ/g'
rm amiga.c remote-cstms.c vms*.c
program make -DHAVE_CONFIG_H -I. ./*.c ../lib/glob.c
