//! Paths with signs that mean something to a shell, a linker or a search path.

use harness::{Case, Mode, Suite};
use serde_json::json;

use crate::runtime::summed;

const ODD: [&str; 7] = ["a'b", "a\"b", "a b", "a,b$c", "a:b", "a;b", "a\nb"];

pub fn add(suite: &mut Suite) {
    suite.without_gpu("paths::files", Mode::is_main, files_can_have_any_name);
    suite.without_gpu("paths::cache", Mode::is_main, the_cache_works_or_is_refused);
    suite.without_gpu("paths::pruning", Mode::is_main, an_unused_releases_files_are_removed);
}

const SOURCE: &str = r#"__global__ void k() { ADD(PASS_MADE(u64, "@hits = addrspace(1) global i64 0"), 1); }
    int main() { k<<<1, 3>>>(); return passed(); }"#;

fn files_can_have_any_name(case: &Case) {
    let odd = ODD.concat();
    // With or without devshadow, NVIDIA's `fatbinary` fails on these in a temporary file's path.
    let name = odd.replace([',', '"'], "");
    std::fs::create_dir(case.folder.join(&name)).unwrap();
    let [source, object, dump] = ["cu", "o", "json"].map(|kind| format!("{odd}/{name}.{kind}"));
    let in_odd_place = |command: harness::Cmd| command.env("TMPDIR", case.folder.join(&name));
    in_odd_place(case.cc_own("--coverage --sanitize", &source, SOURCE).args("-c -o").arg(&object))
        .succeeds();
    case.devshadow("check").arg(&object).succeeds();
    let quoted = |path: &str| shlex::try_quote(path).unwrap().into_owned();
    case.link_with_library("--coverage --sanitize", &quoted(&object), "app");
    case.under_run(&format!("--dump {}", quoted(&dump)), "app").run().passed();
    case.cmd("cp").arg(&dump).arg("dump.json").succeeds();
    assert_eq!(summed(case, "dump.json", "hits")["values"], json!([3]));
    case.devshadow("show").arg(&dump).succeeds().says("hits");

    let reports = format!(
        "cov --json --html {} --cobertura {} --lcov lcov",
        quoted(&format!("{odd}/html")),
        quoted(&format!("{odd}/xml"))
    );
    in_odd_place(case.under(&reports, "app")).run().exits(1).says("a line break in its path");
    let one_line = format!("{}/app.cu", odd.replace('\n', ""));
    case.cc_own("--coverage", &one_line, SOURCE).args("-c -o app.o").succeeds();
    case.link_with_library("--coverage", "app.o", "app");
    let report = in_odd_place(case.under(&reports, "app")).succeeds().json();
    assert!(
        report["files"].to_string().contains(json!(one_line).to_string().trim_matches('"')),
        "{report}"
    );
    assert!(case.has(&format!("{odd}/html/index.html")));
}

fn the_cache_works_or_is_refused(case: &Case) {
    for name in ODD {
        let cached = |command: harness::Cmd| command.env("XDG_CACHE_HOME", case.folder.join(name));
        let compile = cached(case.cc_own("", "app.cu", SOURCE).arg("-c"));
        if name.contains([':', ';', '\n']) {
            compile.run().exits(1).says("set XDG_CACHE_HOME to another folder");
            case.devshadow("install").arg(name).run().exits(1).says("name another folder");
            assert!(!case.has(name));
            continue;
        }
        compile.succeeds();
        cached(case.linker("app.o", "app").through(case.devshadow("cc"))).succeeds();
        cached(case.under_run("--dump dump.json", "app")).run().passed();
        assert_eq!(summed(case, "dump.json", "hits")["values"], json!([3]));
        let plugin = cached(case.devshadow("flags --plugin")).succeeds().stdout;
        assert!(plugin.contains(name) && case.has(plugin.trim_end()), "{plugin}");
    }
}

fn an_unused_releases_files_are_removed(case: &Case) {
    let files = ["old/lib/libdevshadow.so", "recent/lib/libdevshadow.so", "other/notes"];
    for (file, age) in files.into_iter().zip([31, 29, 400]) {
        let path = format!("cache/devshadow/{file}");
        case.write(&path, "");
        case.cmd("touch").arg(format!("--date={age} days ago")).arg(path).succeeds();
    }
    case.devshadow("flags").env("XDG_CACHE_HOME", case.folder.join("cache")).succeeds();
    assert_eq!(files.map(|file| case.has(&format!("cache/devshadow/{file}"))), [false, true, true]);
}
