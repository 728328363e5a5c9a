"""Commands that compat prints can be pasted into this system's shell."""

import json
import subprocess
import sys

from compat.util.text import command_line


def test_the_shell_gives_back_the_words():
    words = ["t.py::test_a[one two]", "a&b", "torch>=2,<3", "it's", "plain", ""]
    line = command_line([sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))", *words])
    assert json.loads(subprocess.run(line, shell=True, capture_output=True, check=True).stdout) == words
