//! Reading a trace one chunk at a time.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read, Seek};
use std::rc::Rc;

use super::*;
use crate::cursor::{Cursor, little_endian};
use crate::{Error, Result, limits};

const WHAT: &str = "trace";

pub struct Reader<R> {
    input: R,
    /// How many bytes of the input are still to come.
    left: u64,
    bytes: Vec<u8>,
    sources: HashMap<(Writer, u32), Rc<Source>>,
    unfinished: BTreeSet<Writer>,
    has_chunks: bool,
}

pub enum Chunk<'a> {
    Process(crate::process::Process),
    Stream(Rc<Source>),
    Launch(Launch),
    Lost(Rc<Source>, Loss),
    Records(Batches<'a>),
}

pub struct Batches<'a> {
    writer: Writer,
    rest: Cursor<'a>,
    sources: &'a HashMap<(Writer, u32), Rc<Source>>,
}

/// Records of one stream and one launch.
pub struct Batch<'a> {
    pub source: &'a Rc<Source>,
    pub launch: Option<u64>,
    pub records: &'a [u8],
}

fn unreadable(error: io::Error) -> Error {
    Error::unsupported(error)
}

impl<R: Read + Seek> Reader<R> {
    /// Reads what the input holds now, up to `most` bytes. Its writer may still be adding to it.
    pub fn new(mut input: R, most: u64) -> Result<Self> {
        let left = input.seek(io::SeekFrom::End(0)).map_err(unreadable)?.min(most);
        input.rewind().map_err(unreadable)?;
        let (bytes, sources, unfinished) = Default::default();
        let mut reader = Self { input, left, bytes, sources, unfinished, has_chunks: false };
        if !reader.take(HEADER_SIZE as u64)? {
            return Err(Error::Truncated(WHAT));
        }
        check_header(&reader.bytes).map(|()| reader)
    }

    /// Whether a writer was stopped before its end. Known once [`Self::next`] has given nothing.
    pub fn is_cut(&self) -> bool {
        self.left > 0 || !self.unfinished.is_empty() || !self.has_chunks
    }

    /// Unless `with_records`, chunks of records are passed over unread.
    pub fn next(&mut self, with_records: bool) -> Result<Option<(Writer, Chunk<'_>)>> {
        loop {
            if !self.take(CHUNK_START as u64)? {
                return Ok(None);
            }
            // Each process that writes to a pipe starts with a header of its own.
            if self.bytes.starts_with(MAGIC) {
                check_header(&self.bytes)?;
                if !self.take((HEADER_SIZE - CHUNK_START) as u64)? {
                    return Ok(None);
                }
                continue;
            }
            let mut start = Cursor::new(WHAT, &self.bytes);
            let (kind, size, writer) = (start.u32()? as u32, start.u32()?, start.u64()?);
            // A crash can leave zeros where the file had grown.
            if kind == 0 && size == 0 && writer == 0 || size > self.left {
                self.left += CHUNK_START as u64;
                return Ok(None);
            }
            self.unfinished.insert(writer);
            self.has_chunks = true;
            match kind {
                END if size == 0 => _ = self.unfinished.remove(&writer),
                RECORDS if !with_records => {
                    self.input.seek_relative(size as i64).map_err(unreadable)?;
                    self.left -= size;
                }
                RECORDS => {
                    limits::TRACE_CHUNK_BYTES.check(size)?;
                    self.take(size)?;
                    let (rest, sources) = (Cursor::new(WHAT, &self.bytes), &self.sources);
                    return Ok(Some((writer, Chunk::Records(Batches { writer, rest, sources }))));
                }
                ENTRY => {
                    limits::JSON_BYTES.check(size)?;
                    self.take(size)?;
                    return Ok(Some((writer, self.entry(writer)?)));
                }
                _ => return Err(Error::corrupt(WHAT, format!("{kind} is no kind of chunk"))),
            }
        }
    }

    /// Returns false if there are fewer.
    fn take(&mut self, count: u64) -> Result<bool> {
        let Some(left) = self.left.checked_sub(count) else { return Ok(false) };
        self.left = left;
        self.bytes.resize(count as usize, 0);
        self.input.read_exact(&mut self.bytes).map(|()| true).map_err(unreadable)
    }

    fn entry(&mut self, writer: Writer) -> Result<Chunk<'static>> {
        Ok(match serde_json::from_slice(&self.bytes).map_err(|it| Error::corrupt(WHAT, it))? {
            Entry::Process(process) => Chunk::Process(process),
            Entry::Launch(launch) => Chunk::Launch(launch),
            Entry::Lost(loss) => {
                Chunk::Lost(source(&self.sources, writer, loss.stream)?.clone(), loss)
            }
            Entry::Stream(source) if source.stream.is_sound() => {
                let source = Rc::new(source);
                if self.sources.insert((writer, source.id), source.clone()).is_some() {
                    return Err(Error::corrupt(WHAT, "two streams have one number"));
                }
                Chunk::Stream(source)
            }
            Entry::Stream(Source { stream, .. }) => {
                let why = format!("the fields of `{}` do not fit its records", stream.name);
                return Err(Error::corrupt(WHAT, why));
            }
        })
    }
}

fn check_header(bytes: &[u8]) -> Result<()> {
    match little_endian(&bytes[8..16]) {
        _ if !bytes.starts_with(MAGIC) => {
            Err(Error::corrupt(WHAT, "it does not start with `DEVTRACE`"))
        }
        0 => Err(Error::corrupt(WHAT, "versions start at 1")),
        found if found > VERSION.into() => Err(Error::Newer { what: WHAT, found, newest: VERSION }),
        _ => Ok(()),
    }
}

fn source(
    all: &HashMap<(Writer, u32), Rc<Source>>,
    writer: Writer,
    id: u32,
) -> Result<&Rc<Source>> {
    all.get(&(writer, id))
        .ok_or_else(|| Error::corrupt(WHAT, format!("stream {id} is not described")))
}

impl<'a> Batches<'a> {
    pub fn next_batch(&mut self) -> Result<Option<Batch<'a>>> {
        if self.rest.rest().is_empty() {
            return Ok(None);
        }
        let past_end = |_| Error::corrupt(WHAT, "a batch runs past the end of its chunk");
        let mut start = Cursor::new(WHAT, self.rest.take(BATCH_START as u64).map_err(past_end)?);
        let (id, count, launch) = (start.u32()?, start.u32()?, start.u64()?);
        let source = source(self.sources, self.writer, id as u32)?;
        let records = self.rest.take(count * source.stream.element.size()).map_err(past_end)?;
        Ok(Some(Batch { source, launch: (launch != 0).then_some(launch), records }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::annotation::Member;
    use crate::element::Element;

    fn read(bytes: &[u8]) -> Result<(Vec<u8>, bool)> {
        let (mut reader, mut records) =
            (Reader::new(io::Cursor::new(bytes), u64::MAX)?, Vec::new());
        while let Some((_, chunk)) = reader.next(true)? {
            let Chunk::Records(mut batches) = chunk else { continue };
            while let Some(batch) = batches.next_batch()? {
                records.extend(batch.records);
            }
        }
        Ok((records, reader.is_cut()))
    }

    #[test]
    fn every_cut_keeps_the_whole_chunks_before_it_and_is_noticed() {
        let fields = vec![Member { name: "value".into(), count: 1, labels: Vec::new() }];
        let stream = Stream { name: "s".into(), element: Element::BYTE, fields };
        let source = Entry::Stream(Source { id: 4, unit: "u".into(), device: 0, stream });
        let (mut file, mut ends) = ([header(9), chunk(7, &source)].concat(), Vec::new());
        for bytes in [[1, 2], [3, 4]] {
            let mut records = Records::default();
            records.push(4, 1, 2, &bytes);
            records.take(7, |chunk| file.extend(chunk));
            ends.push(file.len());
        }
        file.extend(end(7));
        assert_eq!(read(&file).unwrap(), (vec![1, 2, 3, 4], false));
        for cut in HEADER_SIZE..file.len() {
            let whole = ends.iter().filter(|&&end| end <= cut).count();
            assert_eq!(read(&file[..cut]).unwrap(), ([1, 2, 3, 4][..2 * whole].into(), true));
        }
    }
}
