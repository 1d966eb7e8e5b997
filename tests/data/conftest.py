import pytest
from PIL import Image


@pytest.fixture
def files(tmp_path):
    """Writes files by relative path, and gives their root. None stands for a 200x100 image."""

    def write(entries):
        for name, content in entries.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                Image.new("RGB", (200, 100)).save(path)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path

    return write
