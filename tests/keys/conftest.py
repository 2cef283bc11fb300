import pytest

from hostsync.demo.scratch import make_key


@pytest.fixture
def new_key(tmp_path):
    """A key that no host knows."""
    make_key(tmp_path / "new key")
    return tmp_path / "new key"


@pytest.fixture
def new_line(new_key):
    return new_key.with_name("new key.pub").read_text().strip()
