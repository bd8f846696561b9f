"""What CMake knows of a project's targets, for --build and --changed-since."""
