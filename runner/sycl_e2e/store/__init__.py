"""Files that last: config, costs, records and imported timings."""
