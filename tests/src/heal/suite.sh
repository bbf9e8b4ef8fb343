# Stands in for pytest. Each file in `src/` is a test, which fails if it says `bug` or `hopeless`.

names=
[[ ${PYTEST_ADDOPTS-} =~ -k\ \'(.*)\' ]] && names=" ${BASH_REMATCH[1]} "
note runs "$([ "$names" ] && echo selected || echo whole)"

passed=0 failed=0
for file in src/*; do
  name=test_${file#src/}
  [[ -z $names || $names == *" $name "* ]] || continue
  note executions "$name"
  # Such a test relies on another that runs before it.
  if grep -qE "bug|hopeless${names:+|not alone}" "$file"; then
    echo "FAILED suite.py::$name - no"
    failed=$((failed + 1))
  else
    passed=$((passed + 1))
  fi
done
echo "$failed failed, $passed passed in 0.01s"
[ $failed = 0 ]
