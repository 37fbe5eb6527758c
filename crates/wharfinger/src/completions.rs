//! `wharf completions`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args, program: &Command) -> Result<ExitCode> {
    crate::output::print(&script(args.shell, program))?;
    Ok(ExitCode::SUCCESS)
}

fn script(shell: Shell, program: &Command) -> String {
    // The generator would offer the hidden commands too.
    let shown = program.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut program = Command::new("wharf").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "wharf", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, ValueEnum};

    use super::*;
    use crate::Cli;

    fn offered_by_bash(words: &str) -> String {
        let ask = r#"COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _wharf wharf "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}""#;
        let input =
            format!("{}\nCOMP_WORDS=({words}); {ask}; echo ${{COMPREPLY[*]}}", script(Shell::Bash, &Cli::command()));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, input).unwrap();
        let output = std::process::Command::new("bash").arg(file.path()).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    #[test]
    fn bash_completes_commands_flags_and_values() {
        assert_eq!(offered_by_bash("wharf ta"), "takeover");
        assert_eq!(offered_by_bash("wharf plan --rev"), "--revision");
        assert_eq!(offered_by_bash("wharf plan -o m"), "markdown");
    }

    #[test]
    fn no_shell_is_offered_the_hidden_commands() {
        for shell in Shell::value_variants() {
            let script = script(*shell, &Cli::command());
            assert!(script.contains("handback") && !script.contains("lua-scripts"), "{shell}");
        }
    }
}
