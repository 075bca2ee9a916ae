//! Running a command and asserting on what it did.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Clone)]
pub struct Cmd {
    folder: PathBuf,
    words: Vec<String>,
    environment: Vec<(String, String)>,
}

pub struct Output {
    pub command: String,
    /// As a shell reports it: 128 plus the signal, if one ended the command.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Cmd {
    pub fn new(folder: &Path, program: impl AsRef<Path>) -> Self {
        let words = vec![program.as_ref().display().to_string()];
        Self { folder: folder.to_owned(), words, environment: Vec::new() }
    }

    pub fn arg(mut self, word: impl AsRef<Path>) -> Self {
        self.words.push(word.as_ref().display().to_string());
        self
    }

    /// Adds words as a shell would split them.
    pub fn args(mut self, words: &str) -> Self {
        self.words.extend(shlex::split(words).expect("quotes are balanced"));
        self
    }

    pub fn without(mut self, word: &str) -> Self {
        self.words.retain(|other| other != word);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.environment.push((name.into(), value.as_ref().display().to_string()));
        self
    }

    /// Puts another command's words in front, as a launcher.
    pub fn through(mut self, launcher: Self) -> Self {
        self.words.splice(..0, launcher.words);
        self.environment.extend(launcher.environment);
        self
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    pub fn shell_line(&self) -> String {
        let settings: Vec<_> =
            self.environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let words =
            ["env"].into_iter().chain(settings.iter().chain(&self.words).map(String::as_str));
        shlex::try_join(words).expect("no word holds a NUL")
    }

    pub fn run(&self) -> Output {
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .current_dir(&self.folder)
            .envs(self.environment.clone())
            .stdin(Stdio::null());
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {}: {error}", self.words[0]));
        Output {
            command: format!("cd {} && {}", self.folder.display(), self.shell_line()),
            status: output
                .status
                .code()
                .unwrap_or_else(|| 128 + output.status.signal().unwrap_or(0)),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    #[track_caller]
    pub fn succeeds(&self) -> Output {
        self.run().exits(0)
    }
}

impl Output {
    #[track_caller]
    fn require(self, holds: bool, what: std::fmt::Arguments) -> Self {
        assert!(
            holds,
            "expected {what}\n$ {}\nstatus {}\n{:.6000}{:.6000}",
            self.command, self.status, self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        let holds = self.status == status;
        self.require(holds, format_args!("status {status}"))
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let holds = self.stdout.contains(text) || self.stderr.contains(text);
        self.require(holds, format_args!("`{text}`"))
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let holds = !self.stdout.contains(text) && !self.stderr.contains(text);
        self.require(holds, format_args!("no `{text}`"))
    }

    /// A test program that ran to its end with every expectation met.
    #[track_caller]
    pub fn passed(self) -> Self {
        self.exits(0).says("passed").never_says("devshadow: warning")
    }

    /// The same, but it had a sanitizer's finding, which fails it.
    #[track_caller]
    pub fn passed_with_findings(self) -> Self {
        self.exits(1).says("passed").says("runtime error").never_says("devshadow: warning")
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n$ {}", self.command))
    }
}
