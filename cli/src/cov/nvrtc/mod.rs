//! Adding line flags to the programs that the tests compile with NVRTC. `formats/src/nvrtc.rs` has the scheme.

mod origins;

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, thread};

use devshadow_common::paths::tidy;
use devshadow_common::registers::FOR_ANY_BLOCK;
use devshadow_formats::manifest::{Language, Manifest};
use devshadow_formats::nvrtc::{self, Conversation, Program};
use devshadow_formats::saved_run::Run;
use devshadow_formats::{Name, hash};

use self::origins::Sources;
use super::sources::{Packages, repository_of};
use crate::files::{name_of, path_of};
use crate::line_flags;

/// Under the project's root, where a text that has no file is said to be.
const GENERATED: &str = "nvrtc";

pub struct Server {
    root: PathBuf,
    sources: OnceLock<Sources>,
    /// The texts that have no file, by the path that each is given.
    generated: Mutex<HashMap<Name, String>>,
}

impl Server {
    /// It serves until the process ends.
    pub fn start(notes: &Path) -> io::Result<Arc<Self>> {
        let (listener, here) = (
            UnixListener::bind(nvrtc::socket(&File::open(notes)?))?,
            env::current_dir().unwrap_or_default(),
        );
        let root = repository_of(&here).unwrap_or(&here).into();
        let server = Arc::new(Self { root, sources: OnceLock::new(), generated: Mutex::default() });
        let shared = server.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = shared.clone();
                // The process at the other end reports any failure.
                thread::spawn(move || server.serve(stream));
            }
        });
        Ok(server)
    }

    pub fn add_texts(&self, run: &mut Run) {
        let generated = self.generated.lock().expect("no holder panics");
        for file in &mut run.files {
            file.text = generated.get(&file.name).map(|it| it.as_str().into()).or(file.text.take());
        }
    }

    fn serve(&self, stream: UnixStream) -> io::Result<()> {
        let mut process = Conversation::new(stream);
        let program: Program = process.receive()?;
        let sources = self.sources.get_or_init(|| {
            let mut packages = Packages::default();
            Sources::read(&self.root, |path| !packages.is_others(path, &self.root))
        });
        let origins = Vec::from_iter(
            program.texts.iter().map(|(name, text)| sources.find(name.as_ref(), text)),
        );
        let is_wanted = origins.first().is_some_and(|it| it.is_own || program.is_direct);
        process.send(&is_wanted)?;
        if is_wanted {
            let ptx: String = process.receive()?;
            process.send(&self.add_flags(&program, &origins, &ptx).map_err(|it| it.to_string()))?;
        }
        Ok(())
    }

    fn add_flags(
        &self,
        program: &Program,
        origins: &[origins::Origins],
        ptx: &str,
    ) -> devshadow_formats::Result<String> {
        let (folder, (_, text)) = (path_of(&program.folder), &program.texts[0]);
        let kernel = line_flags::first_kernel(ptx).unwrap_or_default();
        let stem = kernel
            .split(['(', '<'])
            .next()
            .and_then(|it| it.rsplit([' ', ':']).next())
            .unwrap_or_default();
        let generated =
            self.root.join(GENERATED).join(format!("{stem}-{:08x}.cu", hash(text) as u32));
        self.generated.lock().expect("no holder panics").insert(name_of(&generated), text.clone());

        let given = HashMap::<_, _>::from_iter(
            program.texts.iter().map(|(name, _)| tidy(&folder.join(name))).zip(0..),
        );
        let moved = line_flags::move_lines(ptx, |name, line| {
            let path = tidy(&folder.join(name));
            let Some(&number) = given.get(&path) else { return (path, line) };
            let place =
                origins[number].places.get((line as usize).wrapping_sub(1)).cloned().flatten();
            place.unwrap_or((if number == 0 { generated.clone() } else { path }, line))
        });
        let unit = origins[0].places.iter().flatten().next_back().map_or(&generated, |it| &it.0);
        let bare = Manifest::new(Language::Cuda, name_of(unit), format!("{:x}", hash(&moved)));
        let is_covered = |path: &Path| {
            path == generated || path.is_file() && !Packages::default().is_others(path, &self.root)
        };
        let (flagged, _) = line_flags::add(moved.as_bytes(), &bare, is_covered, false)?;
        Ok(line_flags::limit_registers(flagged.as_bytes(), |_| Some(FOR_ANY_BLOCK)))
    }
}
