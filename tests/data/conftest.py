import pytest

from symgd.data import Reading, Wanted, load, text

LINE = Wanted(("y", "m", "x", "c"), ("y",))


@pytest.fixture
def read_file(tmp_path):
    """Loads a file with this content."""

    def read(content, wanted=LINE, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path, wanted, Reading(**options))

    return read


@pytest.fixture(params=["python", "arrow", "small blocks"])
def read(request, read_file, monkeypatch):
    """Reads text in each of the ways that the rows above a file's last lines may be read."""
    if request.param != "python":
        monkeypatch.setattr(text, "ARROW_CHARACTERS", 0)
        monkeypatch.setattr(text, "TAIL_LINES", 0)
    if request.param == "small blocks":
        monkeypatch.setattr(text, "BLOCK_CHARACTERS", 40)
    return read_file
