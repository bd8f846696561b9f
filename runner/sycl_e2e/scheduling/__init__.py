"""What runs where and when: costs, shards, partitions and limits. No I/O and no clock."""
