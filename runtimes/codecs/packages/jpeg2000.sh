# shellcheck shell=sh
cd openjpeg/vendor/src/lib/openjp2
# These are other programs, and the parts for streaming over a network.
rm bench_*.c test_*.c ./*_generate_luts.c ./*_manager.c
program jpeg2000 -DNDEBUG -DOPJ_STATIC -I. -I../../../../config "$RECIPES/programs/codec.c" \
    "$RECIPES/programs/file/file.c" "$RECIPES/programs/jpeg2000.c" ./*.c
