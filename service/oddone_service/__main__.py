import sys

from oddone_service.cli import main

sys.exit(main())
