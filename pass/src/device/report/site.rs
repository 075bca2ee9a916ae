//! Where in the source an instruction is.

use devshadow_formats::finding::Site;

use crate::ir::variants::original_name;
use crate::job::Files;
use crate::llvm::{Frame, Location, Value};

/// A site with the instruction's function, place and frames. The place is the innermost in one of `files`.
pub fn site_of(instruction: Value, files: &mut Files) -> Site {
    let frames = instruction.frames();
    // The optimiser gives line zero to code that it has merged from two places.
    let placed = || frames.iter().filter(|it| it.location.line != 0);
    let chosen = placed().find(|it| files.is_wanted(it.location.file.as_bytes()));
    let site = |Frame { location: Location { file, folder, line, column }, .. }: &Frame| Site {
        file: file.clone(),
        folder: folder.clone(),
        line: *line,
        column: *column,
        ..Site::default()
    };
    let describe = |frame: &Frame| {
        // A template's arguments can take kilobytes.
        let name = frame.function.to_string();
        let short =
            name.split('<').next().filter(|it| !it.starts_with("operator")).unwrap_or(&name);
        format!("{short}\0{}", site(frame).place()).into_bytes()
    };
    Site {
        function: original_name(&instruction.block().function().name()),
        frames: frames.iter().map(describe).collect(),
        ..chosen.or(placed().next()).or(frames.first()).map(site).unwrap_or_default()
    }
}
