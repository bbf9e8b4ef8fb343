RITUALS_SELECTION=$(mktemp -d) || exit
trap 'rm -rf "$RITUALS_SELECTION"' EXIT
cat > "$RITUALS_SELECTION/select.cjs" << 'END_OF_PROGRAM'
// Node loads this before every program, npm and the runner's workers included.
if (/\/(jest|vitest)(\.[cm]?js)?$/.test(process.argv[1] || "")) {
  const { RITUALS_TEST_NAMES, RITUALS_TEST_FILES } = process.env;
  const files = RITUALS_TEST_FILES ? RITUALS_TEST_FILES.split("\n") : [];
  process.argv.push(`--testNamePattern=${RITUALS_TEST_NAMES}`, ...files);
}
END_OF_PROGRAM
export NODE_OPTIONS="${NODE_OPTIONS-} --require \"$RITUALS_SELECTION/select.cjs\""
