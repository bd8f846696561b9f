"""Test programs whose harness is described by data: by the config, or by us for OpenCL-CTS."""
