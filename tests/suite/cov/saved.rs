//! Runs that are kept, and reported on elsewhere.

use harness::{Case, Mode, Suite, Tested, root};

use super::command::{BOTH, HOST_ONLY};
use super::{build, is_plain, make_repository, read};

pub fn add(suite: &mut Suite) {
    suite.anywhere("cov::elsewhere", is_plain, saved_runs_are_reported_elsewhere);
    suite.without_gpu("cov::self_contained", Mode::is_main, a_saved_run_needs_nothing_else);
    suite.without_gpu("cov::damage", Mode::is_main, damage_is_an_error);
}

fn saved_runs_are_reported_elsewhere(case: &Case) -> Tested {
    build(case, "both_sides.cu", "src/app.cu", "");
    let outputs =
        case.run([case.under("cov --save cpu", "app"), case.under("cov --save gpu", "app 1")])?;
    outputs.into_iter().for_each(|output| assert_eq!(output.exits(0).stderr, ""));

    let script = "rm -rf there; mkdir there; cp -r cpu gpu src there; cd there; exec \"$@\"";
    let there = |words: &str| {
        let load = case
            .devshadow("cov --include src/* --path-equivalence")
            .arg(format!("{},.", case.folder.display()));
        load.args(words).through(case.cmd("sh").arg("-c").arg(script).arg("sh")).succeeds()
    };
    assert_eq!(there("--load cpu").stdout, HOST_ONLY);
    let both = there("--load cpu --load gpu --html html --lcov lcov.info");
    assert_eq!((&*both.stdout, &*both.stderr), (BOTH, ""));
    let lcov = read::text(case, "there/lcov.info");
    assert!(lcov.starts_with(&format!("SF:{}/there/src/app.cu\n", case.folder.display())));
    for line in ["DA:4,7", "DA:7,0", "DA:8,7", "DA:10,4", "BRDA:6,0,1,7"] {
        assert!(lcov.lines().any(|it| it == line), "{line}");
    }
    assert_eq!(read::counts(&read::page(case, "there/html", "app.cu"))[&4], "4 7");
    Ok(())
}

fn a_saved_run_needs_nothing_else(case: &Case) {
    make_repository(case, "old");
    build(case, "both_sides.cu", "old/src/app.cu", "");
    case.under("cov --save run", "app 1").succeeds();
    case.cmd("mv").args("old new").succeeds();
    case.cmd("rm").args("app app.o").succeeds();
    let load = |folder: &str| {
        let load = case
            .devshadow("cov --html")
            .arg(case.folder.join("html"))
            .arg("--load")
            .arg(case.folder.join("run"));
        load.through(case.cmd("env").args("-i -C").arg(folder)).succeeds()
    };
    // In another checkout the files are found by their text.
    assert_eq!(load("new").says("\nsrc/app.cu ").says("8/9").stderr, "");
    case.cmd("rm").args("-r new").succeeds();
    assert_eq!(load(".").says("\nold/src/app.cu ").says("8/9").stderr, "");
    assert!(read::page(case, "html", "app.cu").contains("inline int sign"));
}

fn damage_is_an_error(case: &Case) {
    build(case, "both_sides.cu", "app.cu", "");
    case.under("cov --save 2", "app 1").succeeds();
    case.cmd("cp").arg("-r").arg(root().join("tests/samples/v2/saved-run")).arg("1").succeeds();
    for (version, damage, said) in [
        ("2", "rm counts.json", "counts.json: error: the saved run is damaged: cannot read it"),
        ("2", "truncate -s 200 counts.json", "lacks the checksum"),
        ("2", "sed -i s/,7]/,8]/ counts.json", "lacks the checksum"),
        ("2", "truncate -s 9 run.json", "run.json: error: cannot read it"),
        ("1", "rm -r profiles", "its profiles are missing"),
        ("1", "truncate -s 0 profiles/*", "the profile is truncated"),
        ("1", "head -c 200 profiles/* >profiles/other", "the profile is truncated"),
        (
            "1",
            "cp ../app binaries/0.o",
            "0.o: error: the saved run is damaged: it is not the binary",
        ),
        ("1", "rm binaries/0.o", "0.o: error: the saved run is damaged: cannot read it"),
    ] {
        let script = format!("rm -rf run && cp -r {version} run && cd run && {damage}");
        case.cmd("sh").arg("-c").arg(script).succeeds();
        assert_eq!(
            case.devshadow("cov --load run --lcov lcov").run().exits(1).says(said).stdout,
            ""
        );
        assert!(!case.has("lcov"));
    }
}
