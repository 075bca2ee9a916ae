//! A first pass over a trace, for all but its records, and a second one for those.

use std::collections::HashMap;
use std::io::BufReader;
use std::ops::ControlFlow;
use std::rc::Rc;

use devshadow_common::diagnostic::Diagnostic;
use devshadow_formats::Name;
use devshadow_formats::trace::{Batch, Chunk, Loss, Reader, Source, Writer};

use super::input::Input;
use crate::report::{self, InFile, Result};

pub struct Survey<'a> {
    pub input: &'a Input,
    pub pids: HashMap<Writer, u32>,
    pub sources: Vec<(Writer, Rc<Source>)>,
    kernels: HashMap<(Writer, u64), Rc<str>>,
    losses: Vec<(Rc<Source>, Loss)>,
    is_cut: bool,
}

impl<'a> Survey<'a> {
    pub fn of(input: &'a Input) -> Result<Self> {
        let (pids, sources, kernels, losses) = Default::default();
        let mut survey = Self { input, pids, sources, kernels, losses, is_cut: false };
        let (mut reader, mut titles) = (survey.reader()?, HashMap::new());
        while let Some((writer, chunk)) = reader.next(false).in_file(&input.label)? {
            match chunk {
                Chunk::Process(process) => _ = survey.pids.insert(writer, process.pid),
                Chunk::Stream(source) => survey.sources.push((writer, source)),
                Chunk::Launch(launch) => {
                    let title = titles.entry((launch.kernel.clone(), launch.replay));
                    let title = Rc::clone(title.or_insert_with(|| launch.title().into()));
                    survey.kernels.insert((writer, launch.number), title);
                }
                Chunk::Lost(source, loss) => survey.losses.push((source, loss)),
                Chunk::Records(_) => {}
            }
        }
        survey.is_cut = reader.is_cut();
        Ok(survey)
    }

    fn reader(&self) -> Result<Reader<BufReader<&'a std::fs::File>>> {
        Reader::new(BufReader::new(&self.input.file), self.input.size).in_file(&self.input.label)
    }

    /// Empty if it is not known.
    pub fn kernel(&self, writer: Writer, launch: Option<u64>) -> &str {
        launch.and_then(|number| self.kernels.get(&(writer, number))).map_or("", |title| title)
    }

    pub fn each_batch(
        &self,
        mut visit: impl FnMut(Writer, Batch) -> Result<ControlFlow<()>>,
    ) -> Result {
        let (mut reader, label) = (self.reader()?, &self.input.label);
        while let Some((writer, chunk)) = reader.next(true).in_file(label)? {
            let Chunk::Records(mut batches) = chunk else { continue };
            while let Some(batch) = batches.next_batch().in_file(label)? {
                if visit(writer, batch)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub fn is_whole(&self) -> bool {
        !self.is_cut && self.losses.is_empty()
    }

    pub fn report_gaps(&self) {
        let say = |diagnostic| report::say(Some(&self.input.label), &diagnostic);
        for (source, Loss { count, why, .. }) in &self.losses {
            let (stream, device, why) =
                (source.stream.name.readable(), source.device, Name::from(&**why));
            say(match count {
                Some(count) => Diagnostic::error(
                    format!("{count} records of `{stream}` on device {device} are lost: {why}"),
                    "a larger DEVSHADOW_BUFFER or a faster reader loses fewer",
                ),
                None => Diagnostic::error(
                    format!("some records of `{stream}` on device {device} may be lost: {why}"),
                    "those that are shown are whole",
                ),
            });
        }
        if self.is_cut {
            let help = "its program was killed, ran out of disk or is still writing; all up to its last whole batch is shown";
            say(Diagnostic::error("the trace is cut", help));
        }
    }
}
