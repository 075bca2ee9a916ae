//! How a process has `devshadow cov` add line flags to a program that NVRTC has compiled.
//!
//! The process sends a [`Program`] through a socket among the notes, and gets whether it is wanted.
//! If so, it sends the PTX of `-G`, and gets that with flags, or why not. Each message is a line of JSON.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Name;

#[derive(Serialize, Deserialize)]
pub struct Program {
    /// Its own name and text, and then those of the headers that came with it.
    pub texts: Vec<(String, String)>,
    /// Where its relative paths start.
    pub folder: Name,
    /// The main program has compiled it, and no library.
    pub is_direct: bool,
}

/// A socket's path must be short, so it is reached through the open folder.
pub fn socket(notes: &File) -> String {
    format!("/proc/self/fd/{}/nvrtc.socket", notes.as_raw_fd())
}

/// Either end of that socket.
pub struct Conversation(BufReader<UnixStream>);

impl Conversation {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.0.get_mut().write_all((serde_json::to_string(message)? + "\n").as_bytes())
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}
