# shellcheck shell=sh
program xxd -DUNIX vim/src/xxd/xxd.c
