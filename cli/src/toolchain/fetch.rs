//! Downloading a bundle and unpacking it. Nothing else in devshadow uses the network.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::Duration;
use std::{env, iter};

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use ureq::tls::{RootCerts, TlsConfig};

use super::packages::{Bundle, Package};
use crate::report::{Failure, Result};

/// The address of a folder that holds each package under its file name.
const MIRROR_VARIABLE: &str = "DEVSHADOW_MIRROR";
const ATTEMPTS: usize = 3;

type Outcome<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// `finish` gets the unpacked files before they are put in place. The packages that are whole
/// survive an interruption, and a second process waits for the first.
pub fn install(bundle: &Bundle, finish: impl FnOnce(&Path) -> io::Result<()>) -> Result {
    let folder = bundle.folder()?;
    let (work, cannot_write) =
        (folder.with_extension("part"), |error| Failure::cannot_write(&folder, error));
    fs::create_dir_all(folder.with_file_name("")).map_err(cannot_write)?;
    let lock = File::create(folder.with_extension("lock")).map_err(cannot_write)?;
    if lock.try_lock().is_err() {
        eprintln!("Waiting for another `devshadow setup`.");
        lock.lock().map_err(cannot_write)?;
    }
    if folder.exists() {
        return Ok(());
    }
    let (packages, tree) = (Vec::from_iter(bundle.packages()), work.join("tree"));
    _ = fs::remove_dir_all(&tree);
    fs::create_dir_all(&tree).map_err(cannot_write)?;

    let size = packages.iter().map(|it| it.size).sum();
    eprintln!("Fetching {} ({} MB).", bundle.title, size / 1_000_000);
    let style = ProgressStyle::with_template(
        "{wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left",
    );
    let bar = ProgressBar::new(size).with_style(style.expect("the template is valid"));
    let fetched = packages.par_iter().try_for_each(|package| {
        let address = match env::var(MIRROR_VARIABLE) {
            Ok(mirror) if !mirror.is_empty() => format!("{}/{}", mirror.trim_end_matches('/'), package.file_name()),
            _ => package.address.into(),
        };
        let file = work.join(package.file_name());
        let failed = |error| {
            let help = format!("run `devshadow setup` again; HTTPS_PROXY and {MIRROR_VARIABLE} choose another way to the file");
            Failure::in_file(address.as_ref(), format!("cannot fetch it: {error}"), help)
        };
        let mut attempts = iter::repeat_with(|| download(package, &address, &file, &bar));
        attempts.by_ref().take(ATTEMPTS - 1).find(Outcome::is_ok).or_else(|| attempts.next()).transpose().map_err(failed)?;
        unpack(&file, &tree).map_err(|error| cannot_write(io::Error::other(error)))
    });
    bar.finish_and_clear();
    fetched?;
    finish(&tree).and_then(|()| fs::rename(&tree, &folder)).map_err(cannot_write)?;
    _ = fs::remove_dir_all(work);
    Ok(())
}

fn download(package: &Package, address: &str, path: &Path, bar: &ProgressBar) -> Outcome {
    if has_checksum(package, path) {
        bar.inc(package.size);
        return Ok(());
    }
    #[allow(
        deprecated,
        reason = "it lacks post-quantum algorithms, which pinned public files do not need"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let patience = Some(Duration::from_secs(60));
    let agent = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(patience)
        .timeout_recv_body(patience.map(|it| it * 60))
        .build()
        .new_agent();
    let body = agent.get(address).call()?.into_body().into_reader().take(package.size + 1);
    let mut file = File::create(path)?;
    let copied = io::copy(&mut bar.wrap_read(body), &mut file);
    if has_checksum(package, path) {
        return Ok(());
    }
    bar.dec(file.stream_position()?);
    fs::remove_file(path)?;
    copied?;
    Err(format!("what arrived does not have the SHA-256 {}", package.sha256).into())
}

fn has_checksum(package: &Package, path: &Path) -> bool {
    fs::read(path).is_ok_and(|bytes| {
        let digest = ring::digest::digest(&ring::digest::SHA256, &bytes);
        String::from_iter(digest.as_ref().iter().map(|byte| format!("{byte:02x}")))
            == package.sha256
    })
}

/// A wheel is a zip file. So is a conda package, whose files are in a compressed tar file in it.
fn unpack(file: &Path, tree: &Path) -> Outcome {
    let mut zip = zip::ZipArchive::new(File::open(file)?)?;
    if file.extension().is_some_and(|it| it == "whl") {
        return Ok(zip.extract(tree)?);
    }
    let name =
        zip.file_names().find(|it| it.starts_with("pkg-")).ok_or("it holds no files")?.to_owned();
    let mut tar = tar::Archive::new(ruzstd::decoding::StreamingDecoder::new(zip.by_name(&name)?)?);
    for entry in tar.entries()? {
        let mut entry = entry?;
        // Most of clang's runtimes are for other processors and other tools.
        let name = entry.path()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if !name.starts_with("libclang_rt.") || name.contains("x86_64") {
            entry.unpack_in(tree)?;
        }
    }
    Ok(())
}
