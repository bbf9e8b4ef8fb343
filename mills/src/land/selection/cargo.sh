RITUALS_SELECTION=$(mktemp -d) || exit
trap 'rm -rf "$RITUALS_SELECTION"' EXIT
cat > "$RITUALS_SELECTION/cargo" << 'END_OF_PROGRAM'
#!/usr/bin/env bash
# The real cargo comes next on the path, also for the tests that start it.
PATH=${PATH/"$RITUALS_SELECTION:"/}
words=" $* "
[[ ${1-} != +* ]] || words=" ${*:2} "
case $words in
  " test "* | " t "* | " nextest run "*) ;;
  *) exec cargo "$@" ;;
esac
[[ $words == *" -- "* ]] || set -- "$@" --
# Each binary counts the tests that it leaves out, so all of them are started.
if [[ $words != " nextest "* && $words != *" --no-fail-fast "* ]]; then
  for ((dashes = 1; dashes < $#; dashes++)); do
    [[ ${!dashes} != -- ]] || break
  done
  set -- "${@:1:dashes-1}" --no-fail-fast "${@:dashes}"
fi
exec cargo "$@" --exact $RITUALS_TEST_NAMES
END_OF_PROGRAM
chmod +x "$RITUALS_SELECTION/cargo"
export RITUALS_SELECTION PATH=$RITUALS_SELECTION:$PATH
