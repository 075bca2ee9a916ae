//! End-to-end tests. Run them with `scripts/test`, or `scripts/test-gpu`.

mod builds;
mod compatibility;
mod counting;
mod cov;
mod coverage;
mod documentation;
mod dumps;
mod exposure;
mod inspection;
mod kinds;
mod labels;
mod launches;
mod layering;
mod libraries;
mod lifecycle;
mod limits;
mod modes;
mod namesakes;
mod nvcc;
mod paths;
mod profiles;
mod properties;
mod rewrite;
mod run;
mod runtime;
mod sanitizer;
mod streams;
mod toolchains;
mod unreadable;
mod wrappers;

fn main() {
    let mut suite = harness::Suite::default();
    exposure::add(&mut suite);
    modes::add(&mut suite);
    rewrite::add(&mut suite);
    inspection::add(&mut suite);
    unreadable::add(&mut suite);
    builds::add(&mut suite);
    suite.thorough(toolchains::add);
    wrappers::add(&mut suite);
    namesakes::add(&mut suite);
    libraries::add(&mut suite);
    runtime::add(&mut suite);
    lifecycle::add(&mut suite);
    dumps::add(&mut suite);
    run::add(&mut suite);
    sanitizer::add(&mut suite);
    streams::add(&mut suite);
    launches::add(&mut suite);
    labels::add(&mut suite);
    kinds::add(&mut suite);
    counting::add(&mut suite);
    coverage::add(&mut suite);
    profiles::add(&mut suite);
    cov::add(&mut suite);
    nvcc::add(&mut suite);
    paths::add(&mut suite);
    limits::add(&mut suite);
    properties::add(&mut suite);
    compatibility::add(&mut suite);
    documentation::add(&mut suite);
    layering::add(&mut suite);
    suite.run()
}
