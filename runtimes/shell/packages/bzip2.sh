# shellcheck shell=sh
cd bzip2
program bzip2 bzip2.c blocksort.c bzlib.c compress.c crctable.c decompress.c huffman.c randtable.c
script bzgrep
script bzdiff
script bzdiff bzcmp
