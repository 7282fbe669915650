# shellcheck shell=sh
cd oniguruma/src
{
    have ALLOCA_H INTTYPES_H STDINT_H SYS_TYPES_H UNISTD_H
    printf '#define SIZEOF_%s\n' 'INT 4' 'LONG 4' 'LONG_LONG 8' 'VOIDP 4'
} >config.h
wasm-cc -O2 -c ascii.c onig_init.c regcomp.c regenc.c regerror.c regexec.c regparse.c regsyntax.c \
    st.c unicode.c unicode_fold[123]_key.c unicode_unfold_key.c utf8.c

cd ../../jq
have ALLOCA_H ATEXIT GETTIMEOFDAY GMTIME_R ISATTY LIBONIG LOCALTIME_R MEMMEM PTHREAD_KEY_CREATE \
    PTHREAD_ONCE SETENV SETLOCALE STRFTIME STRPTIME TIMEGM TM_TM_GMT_OFF >config.h
# musl has every mathematical function that jq looks for, but gives `gamma` its other name only.
sed -n 's/^#if.*\(HAVE_[A-Z0-9_]*\).*/#define \1 1/p' src/libm.h >>config.h
echo '#define JQ_VERSION "1.7.1"' >src/version.h
echo '#define JQ_CONFIG "--with-oniguruma"' >src/config_opts.inc
sed 's/\\/\\\\/g; s/"/\\"/g; s/^/"/; s/$/\\n"/' src/builtin.jq >src/builtin.inc
rm -f src/inject_errors.c
program jq -include config.h -I. -Isrc -I../oniguruma/src -DIEEE_8087 -DUSE_DECNUM -Dgamma=lgamma \
    src/*.c src/decNumber/decContext.c src/decNumber/decNumber.c ../oniguruma/src/*.o
