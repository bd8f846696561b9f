"""The pure core: data, planning and statistics. No I/O."""
