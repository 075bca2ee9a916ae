//! `devshadow install`: the tree that a release archive holds.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs};

use clap_complete::Shell;

use crate::report::{Failure, Result};
use crate::{arguments, assets, files};

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/devshadow"),
    (Shell::Zsh, "share/zsh/site-functions/_devshadow"),
    (Shell::Fish, "share/fish/vendor_completions.d/devshadow.fish"),
];

const CMAKE_VERSION: &str = concat!(
    "set(PACKAGE_VERSION ",
    env!("CARGO_PKG_VERSION"),
    ")\n",
    "# Each release keeps what earlier ones offered.\n",
    "if(NOT PACKAGE_FIND_VERSION VERSION_GREATER PACKAGE_VERSION)\n  set(PACKAGE_VERSION_COMPATIBLE TRUE)\nendif()\n"
);

pub fn run(prefix: &Path) -> Result {
    assets::usable(std::path::absolute(prefix).unwrap_or(prefix.into()), "name another folder")?;
    let command = env::current_exe()
        .map_err(|error| Failure::cannot_read("/proc/self/exe".as_ref(), error))?;
    files::write(prefix, "bin/devshadow", &files::read(&command)?)?;
    let copy = prefix.join("bin/devshadow");
    fs::set_permissions(&copy, fs::Permissions::from_mode(0o755))
        .map_err(|error| Failure::cannot_write(&copy, error))?;

    assets::write_all(prefix)?;
    files::write(prefix, assets::CMAKE_CONFIG, include_bytes!("../cmake/devshadowConfig.cmake"))?;
    files::write(
        prefix,
        "lib/cmake/devshadow/devshadowConfigVersion.cmake",
        CMAKE_VERSION.as_bytes(),
    )?;
    files::write(prefix, "share/doc/devshadow/LICENSE", include_bytes!("../LICENSE"))?;
    for (shell, name) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut arguments::command(), "devshadow", &mut script);
        files::write(prefix, name, &script)?;
    }
    let manual = prefix.join("share/man/man1");
    let written = fs::create_dir_all(&manual)
        .and_then(|()| clap_mangen::generate_to(arguments::command(), &manual));
    written.map_err(|error| Failure::cannot_write(&manual, error))
}
