"""The keys that the compose cluster makes for itself. No engine is needed."""

import configparser
import json
import runpy
import subprocess
from pathlib import Path

import pytest

PREPARE = runpy.run_path(str(Path(__file__).parents[2] / "docker/prepare.py"))
DEFAULTS = {"S3_ACCESS_KEY": "name", "S3_SECRET_KEY": "", "S3_PUBLISHED_AT": "http://127.0.0.1:1"}


def written(folder, **settings):
    folder.mkdir(exist_ok=True)
    PREPARE["write_keys"](folder, folder, DEFAULTS | settings)
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_keys_are_private_made_once_and_unlike_any_others(tmp_path, capfd):
    first, other = written(tmp_path / "a"), written(tmp_path / "b")
    assert written(tmp_path / "a") == first
    assert len({*first.values(), *other.values()}) == 2 * len(first)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("*/*")} == {0o600}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("chosen", ["", """a/b+c='$HOME' "%#`"""])
def test_the_server_the_containers_and_the_host_get_the_same_s3_key(tmp_path, chosen):
    generated = written(tmp_path)["s3-secret"]
    files = written(tmp_path, S3_SECRET_KEY=chosen)
    (identity,) = json.loads(files["identities.json"])["identities"]
    (profiles := configparser.RawConfigParser()).read_string(files["s3.ini"])
    line = '. ./s3.sh; printf %s "$AWS_SECRET_ACCESS_KEY"'
    assert {
        identity["credentials"][0]["secretKey"],
        profiles["default"]["aws_secret_access_key"],
        subprocess.check_output(["sh", "-c", line], cwd=tmp_path, text=True),
    } == {chosen or generated}
