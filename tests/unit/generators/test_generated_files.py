import pytest

from generators.__main__ import ROOT, generated_files

FILES = generated_files()


@pytest.mark.parametrize("path", FILES, ids=str)
def test_the_committed_file_is_current(path):
    assert (ROOT / path).read_text("utf-8") == FILES[path], "run: make generate"
