# shellcheck shell=sh
cd libwebp/vendor
rm ./*/*_sse2.c ./*/*_neon.c src/dsp/*_sse*.c src/dsp/*_avx2.c src/dsp/*_neon.c src/dsp/*_mips*.c src/dsp/*_msa.c
program webp -DNDEBUG -I. -Isrc "$RECIPES/programs/codec.c" "$RECIPES/programs/webp.c" sharpyuv/*.c src/*/*.c
