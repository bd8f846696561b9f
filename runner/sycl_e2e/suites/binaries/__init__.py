"""Test programs that the user names: GoogleTest, Catch2, OpenCL-CTS, or a described harness."""
