from concurrent.futures import ThreadPoolExecutor

import gluon_kernels
import kernels
import torch
import triton


def cell(value):
    return torch.tensor([value], dtype=torch.int32, device="cuda")


def test_paths():
    cells = torch.zeros(2 * 32, device="cuda")
    kernels.paths[(3,)](cells, 2, 4, 32, True)
    assert cells[::32].tolist() == [8.25 * 33, 10.75 * 33]


def test_product():
    a, c = torch.ones(256, 256, device="cuda").half(), torch.empty(256, 256, device="cuda")
    kernels.product[(4, 4)](c, a, a, 256, 64, False)
    assert (c == 256).all()


def test_tuned():
    configurations = [triton.Config({"SLOW": it}) for it in (True, False)]
    triton.autotune(configurations, key=[])(kernels.tuned)[(1,)](torch.ones(1, device="cuda"))


def test_graph():
    graph, choice = torch.cuda.CUDAGraph(), cell(1)
    with torch.cuda.graph(graph):
        kernels.choose[(1,)](choice, num_warps=2)
    graph.replay()
    assert choice.item() == 10
    choice.fill_(2)
    graph.replay()
    assert choice.item() == 20


def test_threads():
    def run(device):
        with torch.cuda.device(device), torch.cuda.stream(torch.cuda.Stream()):
            choice = cell(3)
            kernels.choose[(1,)](choice)
            return choice.item()

    devices = [*range(torch.cuda.device_count())] * 4
    assert [run(it) for it in set(devices)] == [30] * torch.cuda.device_count()
    assert set(ThreadPoolExecutor(4).map(run, devices)) == {30}


def test_compiled():
    @torch.compile(fullgraph=True)
    def run(cells):
        out = torch.empty_like(cells)
        kernels.compiled[(2,)](out, cells + 1, 5, 64)
        return out + 1

    assert run(torch.ones(128, device="cuda")).tolist() == [7] * 128


def test_gluon():
    cells = torch.zeros(128, device="cuda")
    gluon_kernels.increase[(1,)](cells, 3)
    assert cells.tolist() == [3] * 128
