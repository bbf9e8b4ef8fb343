export GITHUB_ENV=$RUNNER_TEMP/.env GITHUB_PATH=$RUNNER_TEMP/.path GITHUB_OUTPUT=$RUNNER_TEMP/.output
export GITHUB_STEP_SUMMARY=$RUNNER_TEMP/.summary GITHUB_EVENT_PATH=$RUNNER_TEMP/.event
touch "$GITHUB_ENV" "$GITHUB_PATH" "$GITHUB_OUTPUT" "$GITHUB_STEP_SUMMARY"
echo '{}' >"$GITHUB_EVENT_PATH"
# Exports the `name=value` and `name<<END` entries of file $1, with $2 before each name.
rituals_load() {
  local line name value end
  while IFS= read -r line || [ -n "$line" ]; do
    name=${line%%=*} value=${line#*=}
    if [[ $name == *'<<'* ]]; then
      name=${line%%<<*} end=${line#*<<} value=
      while IFS= read -r line && [ "$line" != "$end" ]; do value+=$line$'\n'; done
      value=${value%$'\n'}
    fi
    [ -z "$name" ] || export "$2${name//[^A-Za-z0-9_]/_}=$value"
  done <"$1"
  : >"$1"
}
# Takes over what a step has left for later ones, and returns the step's status.
rituals_end_step() {
  local status=$? results=${1:-RITUALS_UNNAMED_} folder
  rituals_load "$GITHUB_ENV" ''
  rituals_load "$GITHUB_OUTPUT" "${results}OUTPUT_"
  while IFS= read -r folder; do PATH=$folder:$PATH; done <"$GITHUB_PATH"
  : >"$GITHUB_PATH"
  if [ $status = 0 ]; then export "${results}OUTCOME=success"; else export "${results}OUTCOME=failure"; fi
  return $status
}
