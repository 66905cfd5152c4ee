import zipfile

import pytest


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """Makes a version of a small library, where the installer looks. It reaches no index."""
    (folder := tmp_path / "wheels").mkdir()
    monkeypatch.setenv("UV_FIND_LINKS", str(folder))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("MEMOBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))

    def make(version, source):
        info = f"tiny_ranker-{version}.dist-info"
        with zipfile.ZipFile(path := folder / f"tiny_ranker-{version}-py3-none-any.whl", "w") as archive:
            archive.writestr("tiny_ranker.py", source)
            archive.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiny-ranker\nVersion: {version}\n"
            )
            archive.writestr(
                f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            archive.writestr(f"{info}/RECORD", "")
        return path

    return make
