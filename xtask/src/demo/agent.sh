# Plays the agent in the demo. It knows the answers, and ignores the prompt.
cat > /dev/null
if grep -q '^<<<<<<<' src/receipt.rs; then
    cat > src/receipt.rs <<'RESOLVED'
pub fn line(item: &str, cents: u32) -> String {
    format!("{}: ${}.{:02}", item.trim(), cents / 100, cents % 100)
}
RESOLVED
    echo "Kept both changes: the branch's dollars, and the base's trimmed item."
else
    repaired=$(sed 's|cents \* percent / 100|cents * (100 - percent) / 100|' src/price.rs)
    printf '%s\n' "$repaired" > src/price.rs
    echo "The function returned the discount, not the price after it."
fi
