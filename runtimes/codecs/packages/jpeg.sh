# shellcheck shell=sh
# shellcheck source=runtimes/codecs/libjpeg.sh
. "$RECIPES/libjpeg.sh"
program jpeg -Ilibjpeg-turbo/libjpeg-turbo/src "$RECIPES/programs/codec.c" "$RECIPES/programs/jpeg.c" libjpeg.a
