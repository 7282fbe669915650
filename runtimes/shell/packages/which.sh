# shellcheck shell=sh
script "$RECIPES/scripts/which"
