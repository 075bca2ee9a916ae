//! A variable of the program's own that has the name of a pass's.

use harness::{Case, Mode, Output, Suite};

pub fn add(suite: &mut Suite) {
    let applies = |mode: Mode| mode.is_usual() && mode.is_newest();
    suite.without_gpu("namesakes::own", applies, the_programs_variable_stays_its_own);
    suite.without_gpu("namesakes::helper", applies, a_helper_in_another_file_gets_the_shadow);
    let relocatable = move |mode: Mode| applies(mode) && mode.rdc;
    suite.without_gpu("namesakes::library", relocatable, a_librarys_variable_is_not_hidden);
    suite.without_gpu("namesakes::direct", applies, a_managed_or_pinned_namesake_is_reported);
}

const IN_DOUBT: &str = "the host hands `stride` to code that devshadow cannot see";

/// `stride` is a pass's variable, which `host` also names.
fn compile(case: &Case, options: &str, flags: &str, host: &str) -> Output {
    let kernel = r#"__global__ void k() { ADD(PASS_MADE(long, "@stride = addrspace(1) global i64 40"), 1); }"#;
    let source = format!("{kernel}\n{host}");
    case.cc_own(options, "app.cu", &source).args(flags).args("-c -o app.o").succeeds()
}

fn compile_other(case: &Case, source: &str) {
    case.write("other.cpp", format!("#include {:?}\n{source}", case.source("gpu.h")));
    case.host_compiler("g++").args("-c other.cpp").succeeds();
}

fn the_programs_variable_stays_its_own(case: &Case) {
    compile_other(
        case,
        "long stride = 5; void bump(long *p) { ++*p; } long now() { return stride; }",
    );
    case.cmd("ar").args("rc libother.a other.o").succeeds();
    case.cmd("g++").args("-shared other.o -o libshared.so").succeeds();
    let host = "extern long stride; void bump(long *); long now();\n\
        static void pass_on(long *p) { bump(p); }\n\
        int main() { pass_on(&stride); return now(); }";
    for level in ["-O0", "-O2"] {
        compile(case, "", level, host).says(IN_DOUBT).says("DEVSHADOW_IGNORE");
        for other in ["other.o", "-Xlinker libother.a", "-L. -lshared"] {
            case.link_with_library("", &format!("app.o {other}"), "app");
            case.program("app").run().exits(6);
        }
    }
    compile(case, "", "", &host.replace("extern", "extern DEVSHADOW_IGNORE"))
        .never_says("devshadow");
    case.link("app.o -L. -lshared", "app");
    case.program("app").run().exits(6);

    let in_a_function =
        "extern long stride; void bump(long *p) { ++*p; } void f() { bump(&stride); }";
    compile(case, "", "-O0", in_a_function).says("is read or written by host code");
    compile(case, "", "", "extern long stride; long *table[] = {&stride};").says(IN_DOUBT);
}

/// No GPU file names it, so only the link can tell.
fn a_librarys_variable_is_not_hidden(case: &Case) {
    compile_other(case, "long stride = 5;");
    case.cmd("ar").args("rc libarchived.a other.o").succeeds();
    case.cmd("g++").args("-shared other.o -o libshared.so").succeeds();
    compile_other(case, "extern long stride; int main() { return stride; }");
    compile(case, "", "", "");
    case.write("inputs", "other.o -L. -lshared");
    for inputs in ["other.o -L. -lshared", "other.o -L. -larchived -s", "@inputs"] {
        case.link_with_library("", &format!("app.o {inputs}"), "app");
        case.program("app").run().exits(5);
    }
    compile(case, "--no-alias stride", "", "");
    case.link("app.o other.o -L. -lshared", "app");
    case.program("app").run().exits(5);
}

fn a_helper_in_another_file_gets_the_shadow(case: &Case) {
    compile_other(case, "long fetch(const void *shadow) { return from_symbol<long>(shadow); }");
    let host = "extern MARK long stride; long fetch(const void *);\n\
        int main() { k<<<1, 2>>>(); return fetch(&stride); }";
    for (mark, warns) in [("-DMARK=", true), ("-DMARK=DEVSHADOW_SHADOW", false)] {
        assert_eq!(compile(case, "", mark, host).stderr.contains(IN_DOUBT), warns);
        case.link("app.o other.o", "app");
        case.program("app").run().exits(42);
    }
    let direct = "extern long stride; int main() { return from_symbol<long>(&stride); }";
    compile(case, "", "-O0", direct).never_says("devshadow");
}

fn a_managed_or_pinned_namesake_is_reported(case: &Case) {
    compile_other(case, "long stride = 5;");
    for kind in ["managed", "pinned"] {
        let option = format!("--{kind} stride");
        compile(case, &option, "", "long stride = 5; int main() { return stride; }")
            .says(&format!("the host's own `stride` becomes the {kind} variable"));
        compile(case, &option, "", "extern long stride; int main() { return stride; }")
            .never_says("devshadow");
        case.link_with_library("", "app.o", "alone");
        assert_eq!(case.program("alone").run().exits(40).stderr, "");
        case.link_with_library("", "app.o other.o", "both");
        case.program("both").run().says(&format!(
            "`stride` is a {kind} variable, but another file defines a variable of that name"
        ));
    }
}
