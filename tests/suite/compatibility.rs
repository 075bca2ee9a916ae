//! What earlier releases stored must still open. The files in `tests/samples` never change.

use devshadow_formats::dump::Dump;
use devshadow_formats::manifest::Manifest;
use harness::{Case, Mode, Suite, root};
use serde_json::json;

use crate::runtime::summed;

pub fn add(suite: &mut Suite) {
    suite.without_gpu("compatibility::version_1", Mode::is_main, version_1_opens_whole);
}

fn version_1_opens_whole(case: &Case) {
    case.cmd("cp").arg("-r").arg(root().join("tests/samples/v1/.")).arg(".").succeeds();
    // Writing a file back shows that no field of it was passed over.
    let as_json = |file| serde_json::from_slice::<serde_json::Value>(&case.read(file)).unwrap();
    let mut manifest =
        serde_json::to_value(Manifest::from_json(&case.read("manifest.json")).unwrap()).unwrap();
    let mut dump = serde_json::to_value(Dump::from_json(&case.read("dump.json")).unwrap()).unwrap();
    (manifest["version"], dump["version"]) = (json!(1), json!(1));
    assert_eq!([manifest, dump], ["manifest.json", "dump.json"].map(as_json));
    assert_eq!(summed(case, "dump.json", "hits")["values"], json!([30]));

    // The object links with today's library, which reads its table.
    case.devshadow("inspect unit.o").succeeds().says("hits__static__sample").says("pinned");
    case.devshadow("check unit.o").succeeds();
    case.write(
        "main.c",
        r#"#include <devshadow.h>
#include <stdio.h>
int main(void) {
  devshadow_variable all[8];
  size_t count;
  devshadow_list(all, 8, &count);
  for (size_t i = 0; i < count; ++i)
    printf("%s %zu %d\n", all[i].name, all[i].size, all[i].kind);
}
"#,
    );
    case.devshadow("cc gcc -c main.c").succeeds();
    case.link_with_library("", "main.o unit.o", "app");
    let listed = case.program("app").succeeds().stdout;
    assert_eq!(listed, "hits 8 0\nbins 400 0\nodd 3 2\nscale 4 0\npair 16 1\n");
}
