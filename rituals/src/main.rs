fn main() -> std::process::ExitCode {
    rituals::main(rituals::built_in())
}
