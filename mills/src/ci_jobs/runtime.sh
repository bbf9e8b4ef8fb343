RUNNER_TEMP=$(mktemp -d) || exit
trap 'rm -rf "$RUNNER_TEMP"' EXIT
export CI=true RUNNER_TEMP RITUALS_ROOT=$PWD RITUALS_STEP=$RUNNER_TEMP/.step
RITUALS_HEAD=$(git rev-parse HEAD 2>/dev/null)
export RITUALS_HEAD
