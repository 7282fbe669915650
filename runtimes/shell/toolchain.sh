# shellcheck shell=sh
# Runs before every recipe. The tools that it names are in $TOOLCHAIN/bin: see packages/musl.sh.
#
# A recipe starts in a folder that holds its unpacked inputs, each under its name in the manifest.
# It leaves modules in $OUT/modules, and whatever is to appear in the sandbox in $OUT/root.
set -eu

export PATH="$TOOLCHAIN/bin:$PATH" LC_ALL=C SOURCE_DATE_EPOCH=1767225600
export CC=wasm-cc AR=wasm-ar RANLIB='wasm-ar s' CFLAGS=-O2 CONFIG_SITE="$RECIPES/config.site"
export ZIG_GLOBAL_CACHE_DIR="$TOOLCHAIN/zig-cache" ZIG_LOCAL_CACHE_DIR="$TOOLCHAIN/zig-cache"
mkdir -p "$OUT/modules" "$OUT/root/usr/share"

# Naming a real architecture would turn on its assembly, and older scripts do not know ours.
configure() {
    sh ./configure --build=m68k-unknown-linux-gnu --host=m32r-unknown-linux-musl --prefix=/usr \
        --sysconfdir=/etc --disable-nls --disable-dependency-tracking --disable-option-checking "$@"
}

# edit FILE SED-SCRIPT fails if the script changes nothing, so a moved pin cannot lose an edit.
edit() {
    sed "$2" "$1" >"$1.edited"
    if cmp -s "$1" "$1.edited"; then
        echo "$1 does not match: $2" >&2
        return 1
    fi
    touch -r "$1" "$1.edited"
    mv "$1.edited" "$1"
}

# module FILE [NAME]
module() {
    cp "$1" "$OUT/modules/${2:-${1##*/}}.wasm"
}

# program NAME ARGUMENT... compiles a module in one go, for a package that needs no `configure`.
program() {
    program=$1
    shift
    wasm-cc -O2 -D_GNU_SOURCE "$@" -o "$OUT/modules/$program.wasm"
}

# have FEATURE... prints the lines of a config.h that `configure` would have.
have() {
    printf '#define HAVE_%s 1\n' "$@"
}

# build FOLDER TARGET... makes just these, after the headers that automake makes only for `all`.
build() {
    folder=$1
    shift
    # shellcheck disable=SC2016 # make expands it.
    echo 'built-sources: $(BUILT_SOURCES)' >>"$folder/Makefile"
    make -j"$JOBS" -C "$folder" built-sources
    make -j"$JOBS" -C "$folder" "$@"
}

# script FILE [NAME] installs a shell script, which the command of that name then runs.
script() {
    mkdir -p "$OUT/root/usr/libexec"
    cp "$1" "$OUT/root/usr/libexec/${2:-${1##*/}}"
}
