"""Replace the stored side studies with those that a `labelnoise verify --only ID` ran again.

Give it that command's results.json.
"""

import sys
from pathlib import Path

from labelnoise.paper_checks.results import Verification
from labelnoise.paper_checks.stored import replace_studies
from labelnoise.storage.results import VERIFICATION

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    path = Path(sys.argv[1])
    replace_studies(Verification.from_document(VERIFICATION.read(path), path))
