# shellcheck shell=sh
# The toolchain: musl, with its system calls answered by libc/, and Zig's clang set up to use it.
# Packages see an ordinary 32-bit Linux, so they need few edits or none.

mkdir "$OUT/bin" "$OUT/lib" "$OUT/zig"
mv zig/ziglang/zig zig/ziglang/lib "$OUT/zig"

tool() {
    # shellcheck disable=SC2016 # The script that is written expands it.
    printf '#!/bin/sh\ntop=${0%%/bin/*}\nexec "$top/zig/zig" %s\n' "$2" >"$OUT/bin/$1"
    chmod +x "$OUT/bin/$1"
}

# shellcheck disable=SC2016
{
    # Zig would spend longer building its sanitizer than on anything that this compiles.
    tool host-cc 'cc -w -g0 -fno-sanitize=undefined "$@"'
    tool wasm-ar 'ar "$@"'
    tool wasm-cc 'clang --target=wasm32-unknown-unknown -std=gnu17 -w -Qunused-arguments \
        -Wno-implicit-function-declaration -Wno-implicit-int -Wno-int-conversion \
        -Wno-incompatible-pointer-types -Wno-incompatible-function-pointer-types \
        -fno-strict-float-cast-overflow -msimd128 \
        -mexception-handling -mllvm -wasm-enable-sjlj -mllvm -wasm-use-legacy-eh=false \
        -D__linux__ -D__unix__ -ffile-prefix-map="$PWD"=. -nostdinc -isystem "$top/include" \
        -isystem "$top/zig/lib/include" -isystem "$top/zig/lib/libc/include/any-linux-any" \
        -isystem "$top/zig/lib/libc/include/riscv-linux-any" \
        --sysroot="$top" -nostdlib --no-wasm-opt -fuse-ld="$top/bin/wasm-link" "$@"'
    # The stack is first, so that overflowing it traps instead of overwriting data.
    tool wasm-link 'wasm-ld "$top/lib/start.o" "$@" -lc -lcompiler-rt \
        --stack-first -z stack-size=8388608 --strip-debug'
}
export PATH="$OUT/bin:$PATH"

"$OUT/zig/zig" build-lib "$OUT/zig/lib/compiler_rt.zig" -target wasm32-freestanding -O ReleaseFast \
    -fstrip -fno-builtin -fno-compiler-rt -femit-bin="$OUT/lib/libcompiler-rt.a" &
builtins=$!

cd musl
# 32-bit RISC-V has the same sizes of types, and the fewest system calls.
cp -R arch/riscv32 arch/wasm32
cp "$RECIPES"/libc/arch/* arch/wasm32
rm arch/wasm32/bits/fenv.h
edit arch/wasm32/bits/alltypes.h.in 's/_Addr int/_Addr long/'
edit arch/wasm32/bits/signal.h 's/__riscv_mc_/__wasm_mc_/g'

rm -r src/malloc/* src/process/_Fork.c src/process/vfork.c src/thread/clone.c \
    src/signal/sigsetjmp.c src/signal/siglongjmp.c src/signal/sigsetjmp_tail.c \
    src/string/memchr.c src/string/memcmp.c src/string/memcpy.c src/string/memmove.c \
    src/string/memset.c src/string/strchrnul.c src/string/strcmp.c src/string/strlen.c \
    src/env/__libc_start_main.c src/env/__init_tls.c src/env/__reset_tls.c src/aio src/mq \
    src/thread/__unmapself.c src/time/timer_*.c src/time/strptime.c src/string/memrchr.c
edit src/stdlib/strtod.c 's/^double strtod(/hidden double __strtod_in_full(/
    s/^long double strtold(/hidden long double __strtold_in_full(/'
edit src/stdlib/qsort_nr.c 's/^void qsort(/hidden void __qsort_in_place(/'
edit src/time/strftime.c 's/^size_t strftime(/hidden size_t __plain_strftime(/'
edit src/misc/getopt.c 's/^void __getopt_msg(/static void unused(/'
edit src/process/execvp.c 's/execve(/__exec_program_or_script(/
    s/^extern char ..__environ;/& int __exec_program_or_script(const char *, char *const *, char *const *);/'
# Nothing is a terminal, so the first line must not be written ahead of the rest.
edit src/stdio/stdout.c 's/\.lbf = .*/.lbf = EOF,/'
# glibc leaves a sharp s as it is, and calls the zone of `gmtime` GMT.
edit src/ctype/towctrans.c 's/return casemap(wc, 1);/return wc == 0xdf ? wc : casemap(wc, 1);/'
edit src/time/gmtime_r.c 's/= __utc;/= "GMT";/'
# A zone with one transition had another offset before it.
edit src/time/__tz.c 's/if (a == n-1) return -1;/if (a \&\& a == n-1) return -1;/
    s|/\* Try to find a neighboring|if (n == 1) return -1; &|'
# As in glibc, a zone's file comes first (GB-Eire looks like a rule), and summer time has a default.
edit src/time/__tz.c 's/if (!posix_form) {/if (strcmp(s, __utc)) {/
    s/if (!map) s = __utc;/if (!map \&\& !posix_form) s = __utc;/
    s/if (.s == .,.) s++, getrule(&s, r0);/if (!*s) s = ",M3.2.0,M11.1.0"; &/'
# The compiler gives meaning to a call of `setjmp` only where the call is written.
cat >>include/setjmp.h <<'END'
void __save_signal_mask(sigjmp_buf, int);
#define sigsetjmp(buffer, with_mask) (__save_signal_mask(buffer, with_mask), setjmp(buffer))
#define _setjmp setjmp
#define _longjmp longjmp
END
# Users know these errors by glibc's words.
edit src/errno/__strerror.h '
    s/"Filename too long"/"File name too long"/
    s/"Symbolic link loop"/"Too many levels of symbolic links"/
    s/"I\/O error"/"Input\/output error"/
    s/"Not a tty"/"Inappropriate ioctl for device"/
    s/"Resource busy"/"Device or resource busy"/
    s/"Result not representable"/"Numerical result out of range"/
    s/"Not supported"/"Operation not supported"/
    s/"Out of memory"/"Cannot allocate memory"/
    s/"Invalid seek"/"Illegal seek"/
    s/"Cross-device link"/"Invalid cross-device link"/
    s/"No file descriptors available"/"Too many open files"/
    s/"Illegal byte sequence"/"Invalid or incomplete multibyte or wide character"/
    s/"Value too large for data type"/"Value too large for defined data type"/'
# With musl's 1 KiB, a pipeline would spend its time calling the host.
edit include/stdio.h 's/define BUFSIZ 1024/define BUFSIZ 16384/'

printf 'ARCH = wasm32\nprefix = %s\nCC = wasm-cc\nAR = wasm-ar\nRANLIB = wasm-ar s\n' "$OUT" >config.mak
printf 'CFLAGS_AUTO = -O2\n' >>config.mak
make -j"$JOBS" lib/libc.a install-headers

for source in "$RECIPES"/libc/*.c "$RECIPES/../c/heap.c"; do
    name=${source##*/}
    wasm-cc -O2 -fno-builtin -D_GNU_SOURCE -I"$RECIPES/../c" -c "$source" -o "belljar-${name%.c}.o"
done
wasm-cc -O2 -D_XOPEN_SOURCE=700 -Iarch/wasm32 -Iarch/generic -Isrc/include -Isrc/internal \
    -c "$RECIPES/libc/internal/thread.c" -o belljar-thread.o
mv belljar-start.o "$OUT/lib/start.o"
wasm-ar rs lib/libc.a belljar-*.o
mv lib/libc.a "$OUT/lib"
for part in m rt pthread crypt util dl; do
    wasm-ar rc "$OUT/lib/lib$part.a"
done
wait "$builtins"
