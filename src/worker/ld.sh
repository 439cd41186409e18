#!/bin/sh
# The system's linker, without the libraries that every process has loaded already.
for word; do
  shift
  case $word in
  -lc | -lm | -lgcc_s) ;;
  *) set -- "$@" "$word" ;;
  esac
done
exec ld "$@"
