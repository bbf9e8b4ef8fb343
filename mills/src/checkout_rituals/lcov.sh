# Prints, in diff-cover's words, the lines that differ from $BASE and that the lcov file $LCOV shows
# as never run. The file must be no older than $SINCE. A refusal is a cause and a hint.
set -euo pipefail
refuse() { printf '%s\n' "$@" >&2; exit 2; }

names=(lcov.info coverage.lcov coverage/lcov.info target/lcov.info)
[ -z "$LCOV" ] || names=("$LCOV")
file=
for name in "${names[@]}"; do
    if [ -f "$name" ] && [ "$(date -r "$name" +%s)" -ge "$SINCE" ]; then file=$name; break; fi
done
[ -n "$file" ] || refuse "it printed none of diff-cover's, and wrote none of: ${names[*]}" \
    'name its lcov file with `lcov` under [settings.cover_diff] in .vekna.toml'

bases=(origin/HEAD origin/main origin/master main master)
[ -z "$BASE" ] || bases=("$BASE")
for base in "${bases[@]}"; do
    fork=$(git merge-base -- "$base" HEAD 2> /dev/null) && break
done
[ -n "$fork" ] || refuse "this branch shares no history with any of: ${bases[*]}" \
    'name its base with --base'

git() { command git -c core.quotePath=false "$@"; }
{
    git ls-files | sed 's/^/old /'
    git ls-files --others --exclude-standard | sed 's/^/new /'
    git diff --unified=0 --inter-hunk-context=0 --no-ext-diff --no-textconv --no-color \
        --find-renames --no-prefix --output-indicator-new='>' "$fork" --
    echo lcov
    cat -- "$file"
} | FILE=$file ROOT=$(pwd -P) LC_ALL=C awk '
    function unquoted(name,    plain) {
        sub(/\t$/, "", name)
        if (name !~ /^"/) return name
        name = substr(name, 2, length(name) - 2)
        while (match(name, /\\./)) {
            plain = plain substr(name, 1, RSTART - 1) substr(name, RSTART + 1, 1)
            name = substr(name, RSTART + 2)
        }
        return plain name
    }
    # A source is named from the top of the disk, or from some folder above the lcov file.
    function located(name,    folder) {
        if (index(name, ENVIRON["ROOT"] "/") == 1) return substr(name, length(ENVIRON["ROOT"]) + 2)
        sub(/^\.\//, "", name)
        folder = ENVIRON["FILE"]
        while (sub(/\/[^\/]*$/, "", folder)) if ((folder "/" name) in known) return folder "/" name
        return name
    }
    !in_lcov {
        if (/^old /) known[unquoted(substr($0, 5))]
        if (/^new /) { path = unquoted(substr($0, 5)); known[path]; untracked[path] }
        if (/^\+\+\+ /) path = unquoted(substr($0, 5))
        if (/^@@ /) {
            count = split($3, span, ",") == 2 ? span[2] : 1
            for (n = 0; n < count + 0; n++) changed[path, span[1] + n]
        }
        in_lcov = $0 == "lcov"
        next
    }
    { sub(/\r$/, ""); sub(/^\357\273\277/, "") }
    /^SF:/ { path = located(substr($0, 4)); if (path in known) ours = 1 }
    /^DA:/ {
        split(substr($0, 4), counted, ",")
        line = counted[1] + 0
        if (!(path in untracked) && !((path, line) in changed)) next
        if (!(path in last)) order[++files] = path
        if (line > last[path]) last[path] = line
        hits[path, line] += counted[2]
    }
    function missed(line) { return (path, line) in hits && hits[path, line] == 0 }
    END {
        if (!ours) exit 1
        for (n = 1; n <= files; n++) {
            path = order[n]; lines = ""; measured = run = 0
            for (line = 1; line <= last[path]; line++) {
                if (!((path, line) in hits)) continue
                measured++
                if (!missed(line)) { run++; continue }
                missing++
                if (!missed(line - 1)) lines = lines (lines == "" ? "" : ",") line
                else if (!missed(line + 1)) lines = lines "-" line
            }
            if (lines != "") printf "%s (%d%%): Missing lines %s\n", path, 100 * run / measured, lines
        }
        printf "Missing: %d lines\n", missing
    }
' || refuse "$file names no file of this repository" \
    'have it name each file by its absolute path, or from the root'
