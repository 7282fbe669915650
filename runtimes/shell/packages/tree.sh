# shellcheck shell=sh
cd tree
program tree ./*.c
