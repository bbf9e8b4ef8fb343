#!/usr/bin/env bash
# Writes the fixtures in this folder. See README.md.
set -euo pipefail

rituals=$(realpath "${1:?usage: make.sh PATH_OF_THE_RELEASED_BINARY}")
here=$(dirname "$(realpath "$0")")

in_scratch() {
  env -i HOME="$root/home" TMPDIR="$root/tmp" PATH="$root/shared/bin:/usr/bin:/bin" \
    GIT_CONFIG_NOSYSTEM=1 RITUALS_AGENT_COMMAND=agent "$@"
}

git_() { in_scratch git -C "$root/repo" "$@"; }

# `program NAME BODY`
program() {
  printf '#!/usr/bin/env bash\nSHARED=%s\n%s\n%s\n' \
    "$root/shared" "$(cat "$here/../src/heal/prelude.sh")" "$2" > "$root/shared/bin/$1"
  chmod +x "$root/shared/bin/$1"
}

# `commit BRANCH PATH TEXT`
commit() {
  git_ switch -q "$1" 2> /dev/null || git_ switch -q -c "$1"
  mkdir -p "$root/repo/src"
  echo "$3" > "$root/repo/$2"
  git_ add --all
  git_ commit -q -m "Change $2"
  git_ switch -q main
}

new_project() {
  root=$(realpath "$(mktemp -d)")
  mkdir -p "$root"/{home/.config/vekna,repo,shared/bin,tmp}
  printf '[user]\nname = Author\nemail = author@example.invalid\n' > "$root/home/.gitconfig"
  printf "cabinet.gate = 'check'\nsandbox.write = ['%s']\n" "$root/shared" \
    > "$root/home/.config/vekna/config.toml"
  git_ init -q -b main
  commit main README.md "A project."
  program check tests
  program agent mend
}

# Casts with these words, and kills the cast once one of its programs calls `pause`.
cast_until_paused() {
  in_scratch sh -c 'echo $$ > "$0"; exec "$@"' "$root/pid" \
    "$rituals" -C "$root/repo" cast "$@" --unattended > /dev/null &
  for _ in $(seq 600); do
    [ -e "$root/shared/paused" ] && break
    sleep 0.1
  done
  kill -KILL "$(cat "$root/pid")"
  wait || true
}

save() {
  local out=$here/$1 state=$root/home/.local/state/rituals id
  rm -rf "$out"
  mkdir -p "$out"
  {
    sqlite3 "$state/journal.sqlite" .dump
    echo "PRAGMA user_version = $(sqlite3 "$state/journal.sqlite" 'PRAGMA user_version');"
  } > "$out/journal.sql"
  # No ref holds the trees that the journal names, and an export has only what a ref holds.
  for id in $(grep -oE '\b[0-9a-f]{40}\b' "$out/journal.sql" | sort -u); do
    if [ "$(git_ cat-file -t "$id" 2> /dev/null)" = tree ]; then
      git_ update-ref "refs/loose/$id" "$(git_ commit-tree -m "Loose tree" "$id")"
    fi
  done
  git_ fast-export --all > "$out/repository.export"
  [ ! -d "$state/memory" ] || cp -r "$state/memory" "$out/memory"
  mkdir "$out/forge"
  find "$root/repo/.git/rituals" -maxdepth 1 -type f -size +0 -exec cp {} "$out/forge" \;
  find "$out" -type f -exec sed -i "s|$root|@SCRATCH@|g" {} +
  rm -rf "$root"
}

pause_on_repair='if grep -qs fix src/code; then pause; fi; tests'

new_project
commit red src/code bug
in_scratch "$rituals" -C "$root/repo" cast heal.mine --unattended > /dev/null
save finished

new_project
commit early src/early bug
commit red src/code bug
program check "$pause_on_repair"
cast_until_paused heal.mine --jobs 1
save gate_after_repair

new_project
commit red src/code bug
program check "$pause_on_repair"
in_scratch "$rituals" -C "$root/repo" cast heal.mine --plan-only > /dev/null
cast_until_paused heal.pr --number 1
save one_pull_request

new_project
commit clash src/code ours
commit main src/code theirs
program check 'if grep -qs ours src/code && grep -qs theirs src/code; then pause; fi; tests'
cast_until_paused heal.mine
save gate_after_conflict

new_project
commit clash src/code ours
commit main src/code theirs
program agent pause
cast_until_paused heal.mine
save during_conflict
