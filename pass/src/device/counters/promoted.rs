//! Counts that a thread keeps in registers, and a warp writes out together.

/// Counters that rise together, each with what one count is worth to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group {
    pub counters: Vec<(u32, u64)>,
}

impl Group {
    pub fn of_one(counter: u32) -> Self {
        Self { counters: vec![(counter, 1)] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Fixed(u64),
    /// The step of the site with this index, which is at most `most`.
    OfSite {
        site: usize,
        most: u64,
    },
}

impl Amount {
    pub fn most(self) -> u64 {
        let (Self::Fixed(most) | Self::OfSite { most, .. }) = self;
        most
    }
}

/// One group's count.
#[derive(Clone, Debug)]
pub struct Field {
    pub group: Group,
    /// What each node adds.
    pub adds: Vec<(usize, Amount)>,
}

impl Field {
    /// What it comes to if each of its nodes runs once.
    pub fn most_in_a_pass(&self) -> u64 {
        self.adds.iter().fold(0, |total, (_, amount)| total.saturating_add(amount.most()))
    }
}

#[derive(Debug)]
pub struct Promoted {
    pub fields: Vec<Field>,
    pub packing: Packing,
    /// A loop's header. If a field's top bit is set at its end, the set is written out there too.
    pub guard: Option<usize>,
    /// The nodes at whose ends it is written out, and zeroed.
    pub flushes: Vec<usize>,
    /// It is written out before any other brief one is added to, so all can use the same registers.
    pub is_brief: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Packing {
    /// Fields of this many bits, which can hold a whole warp's sum.
    Roomy(u32),
    /// Fields of 8, 16 or 32 bits, which one thread can fill.
    Tight(u32),
    /// One field of 64 bits.
    Wide,
}

impl Packing {
    /// For counts of at most `most` in each thread, if a warp's sum fits in a word.
    pub fn roomy_for(most: u64) -> Option<Self> {
        const WARP: u64 = 32;
        let sum = u32::try_from(most.max(1).checked_mul(WARP)?).ok()?;
        Some(Self::Roomy(sum.ilog2() + 1))
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Roomy(width) | Self::Tight(width) => width,
            Self::Wide => 64,
        }
    }

    pub fn words(self, fields: usize) -> usize {
        fields.div_ceil((32 / self.width()).max(1) as usize)
    }

    pub fn registers(self, fields: usize) -> usize {
        self.words(fields) * if self == Self::Wide { 2 } else { 1 }
    }

    /// Into how many values each word is spread, so that its fields have room for a warp's sums.
    pub fn spread(self) -> usize {
        if matches!(self, Self::Tight(..32)) { 2 } else { 1 }
    }
}

impl Promoted {
    pub fn words(&self) -> usize {
        self.packing.words(self.fields.len())
    }

    pub fn registers(&self) -> usize {
        self.packing.registers(self.fields.len())
    }

    /// A field's word and lowest bit. Once the words are spread, fields go round the values in turn.
    pub fn place(&self, field: usize) -> (usize, u32) {
        let spread = self.packing.spread();
        let values = spread * self.words();
        let (round, value) = (field / values, field % values);
        (value / spread, (round * spread + value % spread) as u32 * self.packing.width())
    }

    /// The top bit of every field of a word.
    pub fn guard_bits(&self) -> u64 {
        let width = self.packing.width();
        (1..=32 / width).map(|field| 1 << (field * width - 1)).sum()
    }
}
