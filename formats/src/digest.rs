//! The one hash that files and images hold.

/// The first eight bytes of the MD5, which is how LLVM hashes CUIDs, profile names and file tables.
pub fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    u64::from_le_bytes(*md5::compute(bytes).first_chunk().expect("a digest has 16 bytes"))
}
