//! A heal signs with the user's real signer.

use tests::heal::HealFixture;

#[test]
fn merges_and_repairs_verify_against_an_ssh_key() {
    let fixture = HealFixture::local();
    fixture.conflicting("conflicting");
    fixture.red("red");
    fixture.bash(
        r#"mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
           echo "author@example.invalid $(<~/.ssh/key.pub)" > ~/.ssh/signers
           git config gpg.format ssh; git config commit.gpgsign true
           git config user.signingkey ~/.ssh/key
           git config gpg.ssh.allowedSignersFile ~/.ssh/signers"#,
    );
    fixture.cast("heal.mine").ends("healed healed");
    assert_eq!(["conflicting", "red"].map(|branch| fixture.tip(branch, "%G?")), ["G"; 2]);
}
