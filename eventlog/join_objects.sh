#!/bin/sh
# join_objects.sh OUTPUT PREFIX OBJCOPY ARCHIVE ARCHIVE COMPILER...
#
# Joins two archives into one object in which only names that start with PREFIX stay global. Hidden visibility
# keeps the others out of a shared library, but in a static one they would still collide with a program's own.
set -eu
output=$1 prefix=$2 objcopy=$3 first=$4 second=$5
shift 5
"$@" -r -nostdlib -o "$output" -Wl,--whole-archive "$first" "$second"
# The probes' base is shared with any probes of the program's.
"$objcopy" --wildcard --keep-global-symbol="$prefix*" --keep-global-symbol=_.stapsdt.base "$output"
