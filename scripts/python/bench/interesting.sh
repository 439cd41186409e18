#!/usr/bin/env bash
# The test that C-Vise and Shrink Ray run on ./kernel.cl: cheap checks first, then the driver, then Oclgrind.
# reducers.py sets the variables. Each stage leaves a mark, and each success a dated copy.
set -u
: "${BENCH:?}" "${ORACLE:?}" "${VERDICT:?}" "${LIMIT:?}" "${OPTIONS?}"

launch() { # vendor folder, extra options, seconds
  OCL_ICD_VENDORS=$BENCH/$1/ POCL_KERNEL_CACHE=0 POCL_CACHE_DIR=$PWD/pocl \
    timeout -s KILL "$3" "$BENCH/launcher" kernel.cl "$BENCH/plan" "$OPTIONS $2"
}

printf v >>"$BENCH/marks"
# shellcheck disable=SC2086 # OPTIONS is a list of words.
"$CLANG" -x cl -target spir64 -cl-std=CL1.2 -fsyntax-only $OPTIONS -Werror={uninitialized,sometimes-uninitialized} \
  -Werror={return-type,int-conversion,implicit-int,incompatible-pointer-types,implicit-function-declaration} \
  -Werror={unsequenced,array-bounds,division-by-zero,return-stack-address,null-dereference,integer-overflow} \
  kernel.cl 2>/dev/null || exit 1

printf b >>"$BENCH/marks"
tested=$(launch tested "" "$LIMIT" 2>/dev/null)
status=$?
phase=${tested##*phase }
phase=${phase%%$'\n'*}
case $ORACLE in
  crash) ((status > 128)) && [[ "crash ${phase/launch/run} SIG$(kill -l "$status")" == "$VERDICT" ]] || exit 1 ;;
  hang) ((status == 137)) && [[ $phase == launch ]] || exit 1 ;;
  mismatch) ((status == 0)) || exit 1 ;;
esac
if [[ $ORACLE != crash ]]; then
  printf b >>"$BENCH/marks"
  reference=$(launch reference -cl-opt-disable "$LIMIT" 2>/dev/null) || exit 1
  [[ $tested != "$reference" ]] || exit 1
fi

complaints=$(OCLGRIND_DATA_RACES=1 OCLGRIND_UNINITIALIZED=1 OCLGRIND_MAX_ERRORS=1 \
  launch oclgrind "-cl-opt-disable -w" 30 2>&1 >/dev/null) || exit 1
grep -qv -e "^$" -e " generated\.$" <<<"$complaints" && exit 1
cp kernel.cl "$BENCH/seen/$EPOCHREALTIME.cl"
