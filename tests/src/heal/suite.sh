# Stands in for pytest. Each file in `src/` is a test, which fails if it says `bug` or `hopeless`.
# One that says `bug at import` keeps all of them from running.

names= run=whole
[[ ${PYTEST_ADDOPTS-} =~ -k\ \'(.*)\' ]] && names=" ${BASH_REMATCH[1]} " run=selected
[[ ${PYTEST_ADDOPTS-} == *--collect-only* ]] && run=counted
note runs "$run"

if grep -rq "bug at import" src; then
  echo "=== short test summary info ==="
  echo "ERROR suite.py"
  echo "1 error in 0.01s"
  exit 2
fi

passed=0 failed=0 deselected=0
for file in src/*; do
  name=test_${file#src/}
  if [[ $names && $names != *" $name "* ]]; then
    deselected=$((deselected + 1))
    continue
  fi
  [[ ${1-} != -x || $failed = 0 ]] || continue
  note executions "$name"
  # Such a test relies on another that runs before it.
  if grep -qE "bug|hopeless${names:+|not alone}" "$file"; then
    echo "FAILED suite.py::$name - no"
    [[ ${1-} != -x ]] || echo "!!! stopping after 1 failures !!!"
    failed=$((failed + 1))
  else
    passed=$((passed + 1))
  fi
done
echo "$failed failed, $passed passed, $deselected deselected in 0.01s"
[ $failed = 0 ]
