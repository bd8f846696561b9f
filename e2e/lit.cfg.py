import os

from sycl_e2e.lit import configure_sycl, run_in_shards

config.name = "e2e"
config.suffixes = {".cpp"}
config.excludes = {"kernels"}
# The host pass is most of a compilation, and only the device code is under test.
config.substitutions.append(("%{quick_host}", "-O0 -Xarch_device -O2"))
# Not beside the sources, which may be inside an installed wheel.
config.test_exec_root = os.path.abspath(".sycl-e2e/lit")

configure_sycl(config, lit_config)
run_in_shards(config, lit_config)
