//! A sheet as a Parquet file, one group of rows at a time.

use std::fs::File;
use std::io;
use std::sync::Arc;

use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::cell::{Cell, Column, Format, Holds};
use super::rows::Total;

/// This many cells are in memory at a time.
const GROUP_CELLS: usize = 1 << 21;

pub struct Parquet {
    writer: SerializedFileWriter<File>,
    columns: Vec<Held>,
}

/// One of the three lists is used.
struct Held {
    holds: Holds,
    /// For each row, whether it has a value.
    presence: Vec<i16>,
    texts: Vec<ByteArray>,
    integers: Vec<i64>,
    reals: Vec<f64>,
}

impl Parquet {
    pub fn new(file: File, columns: &[Column]) -> io::Result<Self> {
        let field = |Column { name, holds }: &Column| {
            let (physical, meaning) = match holds {
                Holds::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
                Holds::Unsigned => (Physical::INT64, ConvertedType::UINT_64),
                Holds::Signed => (Physical::INT64, ConvertedType::NONE),
                Holds::Real => (Physical::DOUBLE, ConvertedType::NONE),
            };
            let field = Type::primitive_type_builder(name, physical).with_converted_type(meaning);
            field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let fields = columns.iter().map(field).collect::<Result<_, _>>()?;
        let schema = Type::group_type_builder("devshadow").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let held = |column: &Column| {
            let (presence, texts, integers, reals) = Default::default();
            Held { holds: column.holds, presence, texts, integers, reals }
        };
        let writer = SerializedFileWriter::new(file, schema.into(), properties.into())?;
        Ok(Self { writer, columns: columns.iter().map(held).collect() })
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.writer.next_row_group()?;
        for held in &mut self.columns {
            let (mut column, presence) =
                (group.next_column()?.expect("it is in the schema"), Some(&*held.presence));
            match held.holds {
                Holds::Text => {
                    column.typed::<ByteArrayType>().write_batch(&held.texts, presence, None)
                }
                Holds::Real => {
                    column.typed::<DoubleType>().write_batch(&held.reals, presence, None)
                }
                _ => column.typed::<Int64Type>().write_batch(&held.integers, presence, None),
            }?;
            column.close()?;
            held.presence.clear();
            held.texts.clear();
            held.integers.clear();
            held.reals.clear();
        }
        group.close().map(drop)
    }
}

impl Held {
    fn push(&mut self, cell: Cell) -> io::Result<()> {
        match (cell, self.holds) {
            (Cell::Empty, _) => {}
            (Cell::Text(text), _) => {
                let repeated =
                    self.texts.last().filter(|last| last.data() == text.as_bytes()).cloned();
                self.texts.push(repeated.unwrap_or_else(|| text.into()));
            }
            (Cell::Number(number), Holds::Real) => self.reals.push(number.as_float()),
            (Cell::Number(Total::Integer(value)), Holds::Unsigned)
                if u64::try_from(value).is_ok() =>
            {
                self.integers.push(value as i64)
            }
            (Cell::Number(Total::Integer(value)), Holds::Signed)
                if i64::try_from(value).is_ok() =>
            {
                self.integers.push(value as i64)
            }
            (Cell::Number(number), _) => {
                return Err(io::Error::other(format!(
                    "{number} does not fit in 64 bits; use `--csv`"
                )));
            }
        }
        self.presence.push((!matches!(cell, Cell::Empty)).into());
        Ok(())
    }
}

impl Format for Parquet {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        self.columns.iter_mut().zip(cells).try_for_each(|(held, &cell)| held.push(cell))?;
        if self.columns[0].presence.len() * cells.len() >= GROUP_CELLS {
            self.write_group()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if !self.columns[0].presence.is_empty() {
            self.write_group()?;
        }
        Ok(self.writer.close().map(drop)?)
    }
}
