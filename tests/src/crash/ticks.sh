# Marks a point of progress. At the chosen one, it waits for the test to kill the cast.
tick() {
  local line="$$ $1" lines
  note "ticks-$CRASH_RUN" "$line"
  [ "$CRASH_AT" != 0 ] || return 0
  IFS=$'\n' read -rd '' -a lines < "$SHARED/ticks-$CRASH_RUN"
  [ "${lines[CRASH_AT - 1]}" = "$line" ] || return 0

  note "reached-$CRASH_RUN" "$1"
  until [ -e "$SHARED/killed-$CRASH_RUN" ] && [ "$CRASH_ORPHAN" = GoesOn ]; do
    [ -d "$SHARED" ] || exit 1
    sleep 0.01
  done
}

# Only the cast's own calls to git are points.
PATH=${PATH#*/ticking:}
