//! Which GPU streams have launches that may be running.
//!
//! Each such stream has a *track*. The first few tracks have a slot that kernels look at. A launch
//! on any other is invisible to them, so its records would get the tag of a launch beside it.

use devshadow_formats::channel::RUNNING_SLOTS;

pub const MOST: usize = 1024;

#[derive(Default)]
pub struct Tracks(Vec<Track>);

#[derive(Default)]
struct Track {
    stream: u64,
    /// Of its latest launch.
    tag: u32,
    /// What its slot says of that launch's kernel.
    kernel: u32,
    /// How many threads are in the middle of a launch on it.
    callers: u32,
    /// Its slot, if it has one, may not say which launch is running.
    misleads: bool,
}

impl Track {
    fn is_busy(&self, done: u32) -> bool {
        self.callers > 0 || done != self.tag
    }
}

impl Tracks {
    /// `done` gives the tag of the last launch that a track has finished.
    pub fn are_idle(&self, done: impl Fn(usize) -> u32) -> bool {
        !self.0.iter().enumerate().any(|(index, track)| track.is_busy(done(index)))
    }

    /// Gives the track, and whether any launch that is not over misleads.
    pub fn begin(
        &mut self,
        stream: u64,
        tag: u32,
        done: impl Fn(usize) -> u32,
    ) -> Option<(usize, bool)> {
        let is_busy = |&(index, track): &(usize, &Track)| track.is_busy(done(index));
        let (busy, idle): (Vec<_>, Vec<_>) = self.0.iter().enumerate().partition(is_busy);
        let own = busy.iter().find(|(_, track)| track.stream == stream).map(|&(index, _)| index);
        let any_misleads = busy.iter().any(|(_, track)| track.misleads);
        let index = own.or(idle.first().map(|&(index, _)| index)).unwrap_or(self.0.len());
        if index == self.0.len() {
            (index < MOST).then(|| self.0.push(Track::default()))?;
        }
        let earlier = &self.0[index];
        // Two threads that launch on one stream at once put their tags in it in any order.
        let misleads =
            index >= RUNNING_SLOTS || own.is_some() && (earlier.misleads || earlier.callers > 0);
        self.0[index] = Track { stream, tag, callers: earlier.callers + 1, misleads, ..*earlier };
        Some((index, misleads || any_misleads))
    }

    /// Returns whether the slot must be told.
    pub fn change_kernel(&mut self, track: usize, kernel: u32) -> bool {
        let track = &mut self.0[track];
        std::mem::replace(&mut track.kernel, kernel) != kernel || track.misleads
    }

    pub fn end(&mut self, track: usize) {
        self.0[track].callers -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_is_doubt_while_a_launch_without_a_slot_runs() {
        let mut tracks = Tracks::default();
        let mut launch = |stream, tag, done: &dyn Fn(usize) -> u32| {
            tracks.begin(stream, tag, done).inspect(|&(track, _)| tracks.end(track)).unwrap()
        };
        for stream in 0..=RUNNING_SLOTS {
            assert_eq!(launch(stream as u64, 1, &|_| 0), (stream, stream == RUNNING_SLOTS));
        }
        assert_eq!(launch(3, 2, &|_| 0), (3, true));
        assert_eq!(launch(77, 3, &|_| 1), (0, false));
    }

    #[test]
    fn there_is_doubt_while_two_threads_launch_on_one_stream() {
        let mut tracks = Tracks::default();
        assert_eq!(tracks.begin(5, 1, |_| 0), Some((0, false)));
        assert_eq!(tracks.begin(5, 2, |_| 0), Some((0, true)));
    }
}
