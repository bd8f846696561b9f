from conftest import tool


def test_memory_that_was_collected_in_a_cycle_is_not_freed_and_then_reused(cli):
    """The traceback of a failed case makes such a cycle. Only --compiler frees by a finalizer."""
    cli.write(
        "s/test_cycle.py",
        """
        import gc, weakref
        import numpy as np
        from sycl_e2e import test
        from sycl_e2e.queues.memory import Region

        @test("keep.cl", "keep")
        def cycle(ctx):
            region = Region(ctx._queue, np.zeros(4096, np.uint8), "device")
            region.cycle = region
            allocation = weakref.ref(region.pointer(0).allocation)
            ctx._queue.wait()
            del region
            gc.collect()
            assert allocation(), "the memory was freed"
            out = ctx.inout(np.arange(512, dtype=np.int32))
            assert out.pointer.allocation is allocation()
            ctx.launch(out, global_size=1, local_size=1)
            ctx.check(out, np.arange(512))
        """,
    )
    cli.write("s/keep.cl", "kernel void keep(global int *x) {}")
    cli("run", "s", f"--compiler={tool('icpx', 'dpcpp/bin/icpx')}")
