//! What nvcc prints for `--dryrun`: the variables that it sets, and the shell commands that it runs.

use std::process::{Command, Stdio};

use crate::report::{Failure, Result};

#[derive(Default)]
pub struct Plan {
    pub variables: Vec<(String, String)>,
    pub steps: Vec<String>,
}

impl Plan {
    /// The inner error is what nvcc has against the command.
    pub fn of(nvcc: &mut Command) -> Result<std::result::Result<Self, String>> {
        let output = nvcc.arg("--dryrun").stdin(Stdio::null()).output();
        let output =
            output.map_err(|error| Failure::cannot_run(nvcc.get_program().as_ref(), &error))?;
        let (text, mut plan) = (String::from_utf8_lossy(&output.stderr), Self::default());
        if !output.status.success() {
            return Ok(Err(
                Vec::from_iter(text.lines().filter(|it| !it.starts_with("#$ "))).join("\n")
            ));
        }
        let is_name = |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        for line in text.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            match line.split_once('=').filter(|(name, _)| is_name(name)) {
                Some((name, value)) => plan.variables.push((name.into(), value.trim().into())),
                None => plan.steps.push(line.into()),
            }
        }
        Ok(Ok(plan))
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().rfind(|it| it.0 == name).map(|it| &*it.1)
    }

    /// The words of each step that runs this program.
    pub fn runs_of(&self, program: &str) -> impl Iterator<Item = Vec<String>> {
        let steps = self.steps.iter().filter_map(|step| shlex::split(step));
        steps.filter(move |words| {
            words.first().is_some_and(|it| it.rsplit('/').next() == Some(program))
        })
    }

    /// Each virtual architecture, with each code that the image gets from it.
    pub fn architectures(&self) -> Vec<(String, String)> {
        let after = |words: &[String], flag: &str| {
            words.iter().skip_while(|it| *it != flag).nth(1).cloned()
        };
        let mut pairs = Vec::new();
        for cicc in self.runs_of("cicc") {
            let (Some(architecture), Some(ptx)) = (after(&cicc, "-arch"), after(&cicc, "-o"))
            else {
                continue;
            };
            let assembled = self.runs_of("ptxas").filter(|words| words.contains(&ptx)).flatten();
            let mut codes = Vec::from_iter(
                assembled.filter_map(|it| Some(it.strip_prefix("-arch=")?.to_owned())),
            );
            codes.retain(|it| it.starts_with("sm_"));
            let is_embedded = self.runs_of("fatbinary").flatten().any(|it| it.ends_with(&ptx));
            codes.extend(is_embedded.then(|| architecture.clone()));
            pairs.extend(codes.into_iter().map(|code| (architecture.clone(), code)));
        }
        pairs
    }
}
