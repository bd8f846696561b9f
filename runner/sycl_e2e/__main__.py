"""`python -m sycl_e2e`."""

import sys

from sycl_e2e.cli.main import main

sys.exit(main())
