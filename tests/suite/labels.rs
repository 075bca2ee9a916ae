//! Labels and field names, from a pass to what `show` prints.

use harness::{Case, Mode, Suite};

pub fn add(suite: &mut Suite) {
    let each_language = |mode: Mode| mode.is_newest() && mode.is_plain();
    suite.without_gpu("labels::lines", each_language, counts_add_up_by_source_line);
    suite.without_gpu("labels::text", Mode::is_main, labels_stay_text);
}

fn counts_add_up_by_source_line(case: &Case) {
    case.write("both.h", "static __device__ void helper() {}\n");
    let units = [
        (
            "one",
            "#include \"both.h\"\n__global__ void one() { helper(); }\nvoid go();\nint main() { one<<<1, 3>>>(); go(); }",
        ),
        (
            "two",
            "__global__ void never() {}\n#include \"both.h\"\n__global__ void two() { helper(); }\nvoid go() { two<<<1, 4>>>(); }",
        ),
    ];
    for (unit, source) in units {
        let compile = case.cc_own("", &format!("{unit}.cu"), source);
        compile.arg(case.plugin_flag("block-counter.so")).args("-gline-tables-only -c").succeeds();
    }
    case.link_with_library("", "one.o two.o", "app");
    case.program("app").env("DEVSHADOW_DUMP", "dump.json").succeeds();
    let shown = |flags| case.devshadow("show dump.json").args(flags).succeeds().stdout;
    let summed = "\
COPIES  TYPE  VARIABLE      LABEL       VALUE
     2  u64   block_counts  ./both.h:1      7
              block_counts  two.cu:5        4
              block_counts  one.cu:4        3
     2  u64   count_step                    2
";
    assert_eq!(shown("--sum --sort --nonzero"), summed);
    let largest = "\
UNIT    DEVICE  READ AT  TYPE  VARIABLE         LABEL     VALUE
one.cu  0       exit     u64   block_counts[0]  one.cu:4      3
one.cu  0       exit     u64   count_step                     1
two.cu  0       exit     u64   block_counts[1]  two.cu:5      4
two.cu  0       exit     u64   count_step                     1
";
    assert_eq!(shown("--top 1"), largest);
}

fn labels_stay_text(case: &Case) {
    let source = r#"struct Site { unsigned count; float time; };
DEVSHADOW_DEVICE DEVSHADOW_FIELDS("count, time") Site sites[2] = {{1, 2.5}, {0, 7}};
DEVSHADOW_DEVICE char message[16] = "it \"went\" well";
__global__ void kernel() {
  pass_variable("@odd = addrspace(1) global [3 x i32] [i32 4, i32 0, i32 6], !devshadow.labels !{!\"=1+1\", !\"a,\\22b\", !\"\\1B[2J\\0A\"}");
}
int main() { kernel<<<1, 1>>>(); }"#;
    case.cc_own("", "app.cu", source).arg("-c").succeeds();
    case.link_with_library("", "app.o", "app");
    case.program("app").env("DEVSHADOW_DUMP", "dump.json").succeeds();
    let shown = |flags| case.devshadow("show dump.json").args(flags).succeeds().stdout;
    let table = r#"COPIES  TYPE       VARIABLE        LABEL                   VALUE
     1  {u32 f32}  sites[0].count                              1
                   sites[0].time                             2.5
                   sites[1].count                              0
                   sites[1].time                             7.0
     1  u8         message                      "it "went" well"
     1  u32        odd             =1+1                        4
                   odd             a,"b                        0
                   odd             \u{1b}[2J\n                 6
"#;
    assert_eq!(shown("--sum"), table);
    let csv = shown("--csv --nonzero");
    assert!(csv.contains(",0,4,,'=1+1\n") && csv.contains(",2,6,,\\u{1b}[2J\\n\n"), "{csv}");
    assert!(shown("--sort=time --top 1").contains("sites[1].time"));
    case.devshadow("show dump.json --sort=absent").run().exits(2);

    shown("--parquet dump.parquet");
    let query = "import duckdb; print(duckdb.sql(\"select label, field, value, real from 'dump.parquet' \
        where value = 4 and name = 'odd' or real = 7 order by name\").fetchall())";
    let rows = "[('=1+1', None, 4, None), (None, 'time', None, 7.0)]\n";
    assert_eq!(case.python(query).succeeds().stdout, rows);
    let load = "import devshadow; all = {it.name: it for it in devshadow.load_dump('dump.json')}\n\
        print(all['sites'].values['time'], all['odd'].labels[1])";
    assert_eq!(case.python(load).succeeds().stdout, "[2.5 7. ] a,\"b\n");
}
