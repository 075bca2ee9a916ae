//! `--sanitize=index-overflow`.

use harness::{Case, Mode, Suite, Tested};

/// A case of `indices.cu`, the place and the values of its finding, its kernel, and its block.
const CASES: [(&str, &str, &str, &str, u32); 6] = [
    ("widened", "19:33", "4294967296 has become 0", "widened(int)", 4),
    ("address", "23:67", "4294967296 has become 0", "address(unsigned int, unsigned int)", 0),
    (
        "signed",
        "26:30",
        "2147483648 has become -2147483648",
        "made_signed(unsigned int, long long)",
        2,
    ),
    ("returned", "30:80", "4294967296 has become 0", "returned(unsigned int)", 4),
    ("narrowed", "35:11", "4294967296 has become 0", "narrowed(unsigned long, unsigned long)", 0),
    ("strided", "41:48", "2147483648 has become -2147483648", "strided(int, unsigned int)", 0),
];

pub fn add(suite: &mut Suite) {
    let plain = |mode: Mode| mode.llvm >= 19 && mode.is_plain();
    suite.anywhere("indices::wraps", plain, |case| {
        only_wraps_that_matter_are_found(case, "--sanitize", "-O2")
    });
    suite.anywhere(
        "indices::wraps-O0",
        |mode| mode.llvm >= 19 && mode.is_main(),
        |case| only_wraps_that_matter_are_found(case, "--sanitize=index-overflow", "-O0"),
    );
}

fn only_wraps_that_matter_are_found(case: &Case, options: &str, level: &str) -> Tested {
    let source = std::fs::read(case.source("indices.cu")).unwrap();
    case.write("indices.cu", source);
    case.build(case.cc(options).args(level).arg("-I").arg(case.source("")).args("-c indices.cu"));
    case.link_with_library(options, "indices.o", "app");
    let words = |index: usize| match CASES.get(index / 2) {
        Some((name, ..)) => format!("app {name} {}", ["", "bad"][index % 2]),
        None => "app harmless".into(),
    };
    let outputs: [_; 13] = case.run(std::array::from_fn(|index| case.program(&words(index))))?;
    for (index, output) in outputs.into_iter().enumerate() {
        let expected = CASES.get(index / 2).filter(|_| index % 2 == 1).map(|(_, place, values, kernel, block)| {
            format!(
                "indices.cu:{place}: runtime error: index overflow: {values} in 32 bits [index-overflow]\n  \
                 in kernel {kernel}, block ({block},0,0), thread (0,0,0)\n"
            )
        });
        let status = expected.is_some().into();
        assert_eq!(
            (output.stderr, &*output.stdout, output.status),
            (expected.unwrap_or_default(), "passed\n", status)
        );
    }
    Ok(())
}
