fn main() -> std::process::ExitCode {
    rituals::run_command_line()
}
