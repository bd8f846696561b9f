from sycl_e2e.lit import run_in_shards

config.name = "faults"
run_in_shards(config, lit_config)
