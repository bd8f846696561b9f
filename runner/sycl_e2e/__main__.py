import sys

from sycl_e2e.cli.main import main

sys.exit(main())
