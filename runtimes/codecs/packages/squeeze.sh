# shellcheck shell=sh
zstd=zstd/zstd/lib
lz4=lz4/liblz4/lib
program squeeze -DNDEBUG -DZSTD_NO_TRACE -DZSTD_LEGACY_SUPPORT=0 -I"$zstd" -I"$lz4" -Ibrotli/c/include \
    "$RECIPES/programs/codec.c" "$RECIPES"/programs/squeeze/*.c \
    "$zstd"/common/*.c "$zstd"/compress/*.c "$zstd"/decompress/*.c \
    "$lz4/lz4.c" "$lz4/lz4frame.c" "$lz4/lz4hc.c" "$lz4/xxhash.c" \
    brotli/c/common/*.c brotli/c/dec/*.c brotli/c/enc/*.c
