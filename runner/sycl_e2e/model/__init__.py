"""The words that every layer shares, as types. No I/O."""
