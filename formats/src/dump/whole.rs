//! A dump with all of its numbers in memory, for programs that read or make small ones.

use serde::{Deserialize, Serialize};

use super::{Number, VERSION, stream};
use crate::element::Element;
use crate::manifest::Kind;
use crate::process::Process;
use crate::{Error, Name, Result};

#[derive(Debug, Serialize, Deserialize)]
pub struct Dump {
    pub version: u32,
    pub process: Process,
    pub readings: Vec<Reading>,
}

/// One unit's variables on one device, between two resets.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reading {
    /// A later reading with the same id replaces this one, whose counts it includes.
    pub id: String,
    pub point: Point,
    pub unit: Name,
    pub cuid: String,
    /// Nothing for managed and pinned variables, which all devices share.
    pub device: Option<i32>,
    pub variables: Vec<Variable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Point {
    Exit,
    Reset,
    Unload,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: Name,
    pub symbol: String,
    pub kind: Kind,
    #[serde(rename = "type")]
    pub element: Element,
    pub size: u64,
    /// Each field of each element, in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<Vec<Number>>,
    /// Why there are no values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
}

impl Dump {
    /// A flush's reading comes back as [`Point::Exit`]. Those after launches are left out.
    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        let stored = stream::read(bytes)?;
        if stored.is_cut {
            return Err(Error::Truncated("dump"));
        }
        let last_reads =
            stored.readings.into_iter().filter(|it| it.point != stream::Moment::Launch);
        let readings = last_reads.map(Reading::from).collect();
        Ok(Self { version: stored.version, process: stored.process, readings })
    }
}

impl From<stream::Reading<stream::Text<'_>>> for Reading {
    fn from(reading: stream::Reading<stream::Text>) -> Self {
        let stream::Reading { id, unit, cuid, device, .. } = reading;
        let point = match reading.point {
            stream::Moment::Reset => Point::Reset,
            stream::Moment::Unload => Point::Unload,
            _ => Point::Exit,
        };
        let variables = reading.variables.into_iter().map(|variable| {
            let stream::Variable { name, symbol, kind, element, size, values, missing, .. } =
                variable;
            let values = values.map(|text| text.numbers().collect());
            Variable { name, symbol, kind, element, size, values, missing }
        });
        Self { id, point, unit, cuid, device, variables: variables.collect() }
    }
}

/// A dump with `readings` added. It starts afresh if `earlier` is not this process's.
pub fn extend(earlier: &[u8], process: &Process, readings: &[Reading]) -> Vec<u8> {
    fn compact(value: &impl Serialize) -> String {
        serde_json::to_string(value).expect("a dump has only string keys")
    }
    const END: &str = "\n]}\n";
    let start =
        format!("{{\"version\":{VERSION},\"process\":{},\"readings\":[\n", compact(process));
    let body =
        str::from_utf8(earlier).ok().and_then(|text| text.strip_prefix(&start)?.strip_suffix(END));
    let replaced: std::collections::HashSet<_> =
        readings.iter().map(|reading| reading.id.as_str()).collect();
    // A reading starts `{"id":"…"`, and no id holds a quote.
    let is_kept = |line: &&str| line.split('"').nth(3).is_some_and(|id| !replaced.contains(id));
    let kept =
        body.unwrap_or_default().lines().map(|line| line.trim_end_matches(',')).filter(is_kept);
    let new: Vec<_> = readings.iter().map(compact).collect();
    let lines: Vec<_> = kept.chain(new.iter().map(String::as_str)).collect();
    (start + &lines.join(",\n") + END).into_bytes()
}

impl std::fmt::Display for Point {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dump::numbers;
    use crate::element::Scalar;

    fn reading(id: &str, value: f32) -> Reading {
        let element = Element::Scalar(Scalar::F32);
        let values = Some(numbers(&element, &value.to_le_bytes()));
        let (name, symbol) = ("a\n\"b".into(), "s".into());
        let variables = vec![Variable {
            name,
            symbol,
            kind: Kind::Device,
            element,
            size: 4,
            values,
            missing: None,
        }];
        Reading {
            id: id.into(),
            point: Point::Exit,
            unit: "u".into(),
            cuid: "c".into(),
            device: Some(0),
            variables,
        }
    }

    fn values(file: &[u8]) -> Vec<Number> {
        let readings = Dump::from_json(file).unwrap().readings;
        readings
            .into_iter()
            .flat_map(|mut reading| reading.variables.remove(0).values.unwrap())
            .collect()
    }

    #[test]
    fn readings_are_added_or_replaced_and_another_process_starts_afresh() {
        let process = Process { host: "h".into(), pid: 1, started: 1 };
        let first = extend(b"junk", &process, &[reading("a", 1.0), reading("b", 0.1)]);
        let second = extend(&first, &process, &[reading("a", f32::INFINITY), reading("c", 3.0)]);
        assert_eq!(values(&second), [0.1, f64::INFINITY, 3.0].map(Number::Float));

        let reused_pid = Process { started: 2, ..process };
        assert_eq!(
            values(&extend(&second, &reused_pid, &[reading("d", 4.0)])),
            [Number::Float(4.0)]
        );
    }
}
