import sys

from armor.cli.main import main

sys.exit(main())
