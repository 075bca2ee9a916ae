//! Checking the values of flags. Each error says what to write.

use std::path::PathBuf;

use devshadow_common::options::OWN_CHECKS;
use devshadow_formats::ubsan::Check;
use devshadow_formats::{architecture, environment};

use crate::assets::LLVM_MAJOR;

pub fn architecture(text: &str) -> Result<String, &'static str> {
    let is_known = architecture::is_gpu(text);
    is_known.then(|| text.to_owned()).ok_or("write it like sm_90 or gfx90a")
}

pub fn nvidia_gpu(text: &str) -> Result<String, &'static str> {
    let is_known = text == "native" || text.starts_with("sm_") && architecture::is_gpu(text);
    is_known
        .then(|| text.to_owned())
        .ok_or("write it like sm_90, or native for this machine's GPUs")
}

pub fn seconds(text: &str) -> Result<String, &'static str> {
    environment::timeout(text).map(|_| text.to_owned()).ok_or("write it like 2.5, or inf")
}

pub fn buffer_size(text: &str) -> Result<String, String> {
    environment::buffer_size(text)
        .map(|_| text.to_owned())
        .ok_or(format!("write {}", environment::BUFFER_SIZES))
}

pub fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("write a number from 0 to 100")
}

pub fn two_folders(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let pair = text.split_once(',').filter(|(old, new)| !old.is_empty() && !new.is_empty());
    pair.map(|(old, new)| (old.into(), new.into())).ok_or("write it like /build/project,.")
}

pub fn check(name: &str) -> Result<String, String> {
    let why = match name {
        _ if LLVM_MAJOR < 19 => {
            return Err(format!(
                "checks in device code need clang 19 or later, and devshadow was built for LLVM {LLVM_MAJOR}"
            ));
        }
        _ if Check::named(name).next().is_some() || OWN_CHECKS.contains(&name) => {
            return Ok(name.into());
        }
        "function" | "vptr" => "it needs type information that device code does not have",
        "local-bounds" => "in device code, `array-bounds` and `object-size` take its place",
        "hwaddress" => "in device code, `address` takes its place",
        "memory" | "thread" | "leak" => {
            "it needs a runtime that a GPU does not have; `compute-sanitizer` looks for such faults"
        }
        _ => "it is no check for device code, such as `address`, `undefined`, `integer` or `shift`",
    };
    Err(format!("{why}. For host code alone, give the compiler `-fsanitize={name}`"))
}
