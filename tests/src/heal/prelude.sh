# What the scripted gates, hooks and agents are made of.

branch() { git branch --show-current; }

# `note NAME TEXT` leaves a line for the test.
note() { printf '%s\n' "$2" >> "$SHARED/$1"; }

# Waits until the test lets it go on, or is over.
pause() {
  note paused "$(branch)"
  while [ -d "$SHARED" ] && [ ! -e "$SHARED/go" ]; do sleep 0.02; done
}

holding() { git grep --untracked -lzE "$1" -- src; }

tests() {
  local code=0 file
  while read -rd '' file; do
    echo "test $file ... FAILED"
    code=1
  done < <(holding 'bug|hopeless')
  return $code
}

mend() {
  local file line in_ancestor=
  while read -rd '' file; do
    while IFS= read -r line; do
      case $line in
        '||||||| '*) in_ancestor=yes ;;
        '<<<<<<< '* | '======='* | '>>>>>>> '*) in_ancestor= ;;
        *)
          line=${line//bug/fix}
          [ "$in_ancestor" ] || printf '%s\n' "${line//hopeless/hopeless, tried}"
          ;;
      esac
    done < "$file" > .git/mended
    cat .git/mended > "$file"
  done < <(holding '^<<<<<<< |bug|hopeless')
  echo "I did what I could."
}
