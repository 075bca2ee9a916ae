//! Launches by unusual routes, and those that the library does not see at all.

use harness::{Case, Cuda, Mode, Suite, Tested};

const FINDING: &str = "65538 * 65538 cannot be represented in type 'int'\n  in kernel square(int)";

pub fn add(suite: &mut Suite) {
    let plain = |mode: Mode| mode.llvm >= 19 && mode.is_plain() && mode.is_newest();
    suite.anywhere("unseen::hidden", plain, a_hidden_launch_goes_on_and_reports);
    suite.anywhere("unseen::entry_point", Mode::is_main, a_function_that_was_asked_for_is_seen);
    let each_toolkit = |mode: Mode| mode.is_newest() && mode.is_distinct() && !mode.rdc;
    suite.on_gpu("unseen::graph_node", each_toolkit, a_graph_of_general_nodes_is_seen);
    suite.without_gpu("unseen::no_library", Mode::is_main, an_image_alone_still_builds);
}

fn build(case: &Case) {
    let compile = case.cc("--sanitize").arg(case.source("unseen.cu"));
    case.build(compile.args("-c -o app.o"));
    case.link_with_library("--sanitize", "app.o", "app");
}

/// The launch, the kernel and the value of each record.
fn records(case: &Case, trace: &str) -> Vec<String> {
    let csv = case.devshadow("show --csv").arg(trace).succeeds().stdout;
    let mut rows =
        Vec::from_iter(csv.lines().skip(1).map(|it| it.splitn(5, ',').last().unwrap().to_owned()));
    rows.sort();
    rows
}

fn a_hidden_launch_goes_on_and_reports(case: &Case) -> Tested {
    build(case);
    let beside = case.program("app beside").env("DEVSHADOW_TRACE", "trace");
    let [hidden, beside] = case.run([case.program("app hidden"), beside])?;
    hidden.passed_with_findings().says(FINDING);
    beside.passed();
    let known = ["1,square(int),9", "2,slow(long),1", "3,slow(long),1"];
    assert_eq!(records(case, "trace"), [&[",,4"], &known[..]].concat());
    Ok(())
}

fn a_function_that_was_asked_for_is_seen(case: &Case) -> Tested {
    build(case);
    let linked = case.program("app entry-point").env("DEVSHADOW_TRACE", "linked");
    let outputs = case.run([linked, case.under_run("--trace run", "app entry-point")])?;
    for (output, trace) in outputs.into_iter().zip(["linked", "run"]) {
        output.passed_with_findings().says(FINDING);
        assert_eq!(records(case, trace), ["1,square(int),262148"]);
    }
    Ok(())
}

fn a_graph_of_general_nodes_is_seen(case: &Case) -> Tested {
    let source = "#include <devshadow.h>
        DEVSHADOW_PINNED int total;
        __global__ void add(int step) { total += step; }
        int main() {
          int step = 6;
          void *parameters[] = {&step};
          cudaGraphNodeParams node = {cudaGraphNodeTypeKernel};
          node.kernel.func = (void *)add, node.kernel.kernelParams = parameters;
          node.kernel.gridDim = node.kernel.blockDim = dim3(1);
          cudaGraph_t graph; cudaGraphNode_t added; cudaGraphExec_t replay;
          cudaGraphCreate(&graph, 0);
        #if CUDART_VERSION >= 13000
          cudaGraphAddNode(&added, graph, nullptr, nullptr, 0, &node);
        #else
          cudaGraphAddNode(&added, graph, nullptr, 0, &node);
        #endif
          cudaGraphInstantiate(&replay, graph, 0);
          cudaGraphLaunch(replay, 0), cudaGraphLaunch(replay, 0);
          return cudaDeviceSynchronize() ? 1 : total;
        }";
    case.write("app.cu", source);
    case.build(case.stock_clang().through(case.devshadow("cc")).args("-w -c app.cu"));
    case.link_with_library("", "app.o", "app");
    for output in case.run([case.program("app"), case.under_run("", "app")])? {
        output.exits(12).never_says("devshadow");
    }
    Ok(())
}

/// With no host code there may be no library either, so the kernel prints the finding itself.
fn an_image_alone_still_builds(case: &Case) {
    assert!(case.mode.language == Cuda);
    let compile = case.cc("--sanitize").arg(case.source("unseen.cu")).arg("--cuda-device-only");
    compile.clone().args("-S -o -").succeeds().says("vprintf").never_says("trap;");
    compile.args("-c -o image").succeeds();
}
