# shellcheck shell=sh
program iconv "$RECIPES"/programs/iconv/*.c
