# shellcheck shell=sh
cd tzdata/tzdata
find zoneinfo -name __init__.py -exec rm {} +
cp -R zoneinfo "$OUT/root/usr/share"
