import subprocess
import sys

import streams
from streams import api


def test_the_package_has_just_the_names_of_the_api():
    imported = {}
    exec("from streams import *", imported)
    del imported["__builtins__"]
    assert imported == {name: getattr(api, name) for name in api.__all__}
    assert not hasattr(streams, "Path")


def test_other_modules_are_imported_without_the_api():
    program = "import sys; from streams import errors; sys.exit('streams.api' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
