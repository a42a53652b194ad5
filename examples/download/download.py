"""The script that nobody may change: `download.py URL FILE`. It has no timeout, no retry and no checks."""

import shutil
import sys
from urllib.request import urlopen

with urlopen(sys.argv[1]) as response, open(sys.argv[2], "wb") as file:
    shutil.copyfileobj(response, file)
