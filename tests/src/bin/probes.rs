//! The command line, with the rituals that test the engine.

fn main() -> std::process::ExitCode {
    rituals::main(
        tests::probe::catalogue()
            .with::<tests::tend::Tend>()
            .with::<tests::tend::Remark>()
            .with::<tests::tend::Edit>(),
    )
}
