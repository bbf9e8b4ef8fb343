# Waits to be killed once as many scripts have started as `$SHARED/fuse` says.
burn_fuse() {
  [ -s "$SHARED/fuse" ] || return 0
  local left=$(( $(< "$SHARED/fuse") - 1 ))
  if [ $left != 0 ]; then echo $left > "$SHARED/fuse"; return; fi
  : > "$SHARED/fuse"
  printf %s "${1-gate}" > "$SHARED/killed_in"
  pause
}
