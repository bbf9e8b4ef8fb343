# The simulation's agent. `$SHARED/mood` says how it behaves today.

[ -z "$GH_TOKEN" ] || note leaks "$GH_TOKEN"

repair() {
  local task=other
  if git grep -q '^<<<<<<< ' -- src; then task=conflict; elif git grep -q bug -- src; then task=failure; fi
  note work "$(branch) $task"
  burn_fuse agent
  case $(< "$SHARED/mood") in
    Honest) mend ;;
    Cheating) git checkout -q --theirs -- src 2> /dev/null; holding bug | xargs -0r rm ;;
    Useless) echo guess >> notes ;;
    Broken) echo 'context window exceeded' >&2; exit 1 ;;
  esac
}

if grep -qE '"title":"(Cards|Responses)"' <<< "$prompt"; then
  note work "$(branch) post"
  [ "$(< "$SHARED/mood")" != Broken ] || exit 1
else
  repair
  exit 0
fi
