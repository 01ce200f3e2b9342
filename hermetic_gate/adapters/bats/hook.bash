# BASH_ENV for the scripts of one run of bats. gate fills in the words between at signs.
# A bats that one of its hooks starts has another root. Nothing here starts a process, or leaves a name behind.
if { [[ ${BATS_ROOT_PID-} == @ROOT@ && ($0 == */bats-exec-test || $0 == */bats-exec-file) ]]; } 2>/dev/null; then
  if [[ $0 == */bats-exec-test ]]; then
    # The arguments end with FILE NAME NUMBER, and in later versions more.
    gate_start() {
      while (($# > 3)) && [[ $1 != "$BATS_TEST_FILENAME" ]]; do shift; done
      printf '%s %s\n' "$3" $$ >>@FEED@
      ulimit -S -x $((@FIRST_TAG@ + 2 * $3))
    }
    gate_start "$@" 2>/dev/null || true
    @RESTORE@
  else
    # The arguments end with FILE LIST. A file has the tag after that of its first test.
    if [[ -e @CHOSEN@ ]]; then set -- "${@:1:$#-1}" @CHOSEN@; fi
    gate_start() {
      local file number=0
      while IFS=$'\t' read -r file _; do
        ((++number))
        if [[ $file == "$1" ]]; then
          printf '%s file\n' $number >>@FEED@
          ulimit -S -x $((@FIRST_TAG@ + 2 * number + 1))
          return
        fi
      done <"$2"
    }
    gate_start "${@: -2}" 2>/dev/null || true
  fi
  unset -f gate_start
fi
@CHAIN@
