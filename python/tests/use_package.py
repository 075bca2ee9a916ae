"""Uses the installed package under `devshadow run`, with tests/programs/module.cu as `module.image`."""

import ctypes
import unittest

import devshadow
import numpy as np

cuda = ctypes.CDLL("libcuda.so.1")


def check(status):
    assert status == 0, status


class Module:
    def __init__(self):
        self.handle, self.kernel = ctypes.c_void_p(), ctypes.c_void_p()
        check(cuda.cuModuleLoad(ctypes.byref(self.handle), b"module.image"))
        check(cuda.cuModuleGetFunction(ctypes.byref(self.kernel), self.handle, b"count"))

    def launch(self, threads):
        check(cuda.cuLaunchKernel(self.kernel, 1, 1, 1, threads, 1, 1, 0, None, None, None))

    def unload(self):
        check(cuda.cuModuleUnload(self.handle))


class Package(unittest.TestCase):
    def setUp(self):
        self.module = Module()
        self.addCleanup(self.module.unload)

    def test_variables_have_their_types(self):
        found = {
            it.name: (it.kind, it.dtype.str, it.read().tolist()) for it in devshadow.variables()
        }
        self.assertEqual(found["hits"], ("device", "<u8", [0]))
        self.assertEqual(found["scales"], ("device", "<f4", [0.5, float("inf")]))
        self.assertEqual(found["pair"], ("device", "|V16", [(1, 2.5)]))
        self.assertEqual(found["watched"], ("pinned", "<u8", [100]))

    def test_a_kernel_sees_what_is_written(self):
        hits = devshadow.variable("hits")
        devshadow.variable("step").write(3)
        hits.write(np.array([2**63], np.uint64))
        self.module.launch(10)
        self.assertEqual(hits.read().tolist(), [2**63 + 30])
        hits.zero()
        self.assertEqual(hits.read().tolist(), [0])

    def test_values_that_do_not_fit_are_refused(self):
        hits = devshadow.variable("hits")
        for values in (1.5, np.array([-1]), [1, 2]):
            self.assertRaises(ValueError, hits.write, values)
        self.assertEqual(hits.read().tolist(), [0])

    def test_a_name_can_have_no_copy_or_several(self):
        self.assertRaisesRegex(devshadow.NotFoundError, "`absent`", devshadow.find, "absent")
        other = Module()
        self.assertRaisesRegex(devshadow.Error, "2 units", devshadow.variable, "hits")
        second = devshadow.find("hits")[1]
        other.unload()
        self.assertRaises(devshadow.NotFoundError, second.read)

    def test_callbacks_hear_of_units_and_flushes(self):
        heard = []
        units = devshadow.on_unit_loaded(lambda variables: heard.append(len(variables)))
        reads = devshadow.on_last_read(lambda *arguments: heard.append(arguments))
        Module().unload()
        self.module.launch(7)
        devshadow.flush()
        units.remove()
        reads.remove()
        devshadow.flush()
        self.assertEqual(heard, [5, 5, (devshadow.Point.FLUSH, 0)])

    def test_a_dump_has_the_same_values(self):
        self.module.launch(5)
        devshadow.flush()
        self.module.launch(6)
        devshadow.flush()
        flushed = [it for it in devshadow.load_dump("dump.json") if it.point == "flush"]
        self.assertEqual(
            sorted((it.name, it.values.tolist()) for it in flushed),
            sorted((it.name, it.read().tolist()) for it in devshadow.variables()),
        )
        self.assertEqual(devshadow.variable("hits").read().tolist(), [11])


def report(point, device):
    print(point.name, device, devshadow.variable("hits").read())
    raise RuntimeError("a mistake in a callback")


context = ctypes.c_void_p()
check(cuda.cuInit(0))
check(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
check(cuda.cuCtxSetCurrent(context))
assert unittest.main(exit=False).result.wasSuccessful()
devshadow.on_last_read(report)
Module().launch(32)
