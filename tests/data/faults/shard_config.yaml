known_failures:
  - case: "*/known"
    reason: planted
