fn main() -> std::process::ExitCode {
    rituals::installed()
}
