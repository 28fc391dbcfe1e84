import subprocess
import sys

import pytest

from tools import ROOT, environment


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)


def test_an_old_python_gets_one_line():
    result = python("-c", "import sys; sys.version_info = (3, 8); exec(open('run.py').read())")
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "Python 3.11 or newer" in line


def test_help_needs_the_standard_library_alone():
    result = python("-S", "run.py", "--help")
    assert result.returncode == 0
    assert "refresh" in result.stdout


def test_an_unknown_command_is_quoted():
    result = python("run.py", "tset")
    assert result.returncode == 2
    assert "'tset'" in result.stderr


def test_installs_only_when_needed_and_recovers(tmp_path, capfd):
    requirements = tmp_path / "requirements.txt"

    def installs(text):
        requirements.write_text(text)
        assert environment.prepare(tmp_path / "env", [requirements]).exists()
        return "Installing" in capfd.readouterr().out

    (tmp_path / "env/bin").mkdir(parents=True)  # as an interrupted first run leaves it
    assert installs("# one")
    assert not installs("# one")
    with pytest.raises(environment.SetupError, match="run the same command again"):
        installs("./no-such-folder")
    capfd.readouterr()
    assert installs("# one")
