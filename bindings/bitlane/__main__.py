import sys

from bitlane._cli import main

sys.exit(main())
