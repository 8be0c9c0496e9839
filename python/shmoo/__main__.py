import sys

from shmoo.cli.main import main

sys.exit(main())
