//! The patterns in the path of a dump or a trace: `%p`, `%h`, `%q{NAME}` and `%%`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use devshadow_formats::process::Process;

use crate::sys::error::warn;

pub fn expand(
    pattern: &OsStr,
    process: &Process,
    variable: impl Fn(&OsStr) -> Option<OsString>,
) -> PathBuf {
    let (mut path, mut rest) = (Vec::new(), pattern.as_bytes());
    let pid = process.pid.to_string();
    loop {
        rest = match rest {
            [] => return OsString::from_vec(path).into(),
            [b'%', b'p', rest @ ..] => push_as_text(&mut path, pid.as_bytes(), rest),
            [b'%', b'h', rest @ ..] => push_as_text(&mut path, process.host.as_bytes(), rest),
            [b'%', b'%', rest @ ..] => push_as_text(&mut path, b"%", rest),
            [b'%', b'q', b'{', rest @ ..] if rest.contains(&b'}') => {
                let (name, rest) =
                    rest.split_at(rest.iter().take_while(|&&byte| byte != b'}').count());
                let name = OsStr::from_bytes(name);
                let value = variable(name).unwrap_or_else(|| {
                    warn(format_args!(
                        "`{}` names `{}`, which is not set; using the process id",
                        pattern.display(),
                        name.display()
                    ));
                    format!("pid{pid}").into()
                });
                push_as_text(&mut path, value.as_bytes(), &rest[1..])
            }
            [byte, rest @ ..] => {
                path.push(*byte);
                rest
            }
        };
    }
}

/// A value cannot lead into another folder. Returns `rest`.
fn push_as_text<'a>(path: &mut Vec<u8>, value: &[u8], rest: &'a [u8]) -> &'a [u8] {
    let is_dots = value.iter().all(|&byte| byte == b'.');
    path.extend(value.iter().map(|&byte| if byte == b'/' || is_dots { b'_' } else { byte }));
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(pattern: &str, value: Option<&str>) -> String {
        let process = Process { host: "node1".into(), pid: 42, started: 0 };
        expand(pattern.as_ref(), &process, |_| value.map(Into::into)).display().to_string()
    }

    #[test]
    fn each_pattern_is_filled_in_and_the_rest_is_kept() {
        assert_eq!(
            expanded("out/%h-%p-%q{RANK}-%%p-%x-%q{.json", Some("3")),
            "out/node1-42-3-%p-%x-%q{.json"
        );
    }

    #[test]
    fn a_value_stays_text() {
        assert_eq!(expanded("%q{A}/d", Some("../%p")), ".._%p/d");
        assert_eq!(expanded("%q{A}/d", Some("..")), "__/d");
    }

    #[test]
    fn ranks_stay_apart_when_the_variable_is_not_set() {
        assert_eq!(expanded("r%q{RANK}", None), "rpid42");
    }
}
