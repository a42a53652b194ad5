import socket
import subprocess
import sys
from pathlib import Path

from tickwheel_cli.local import free_port
from tickwheel_cli.local.ports import remembered_port


def test_port_handed_out_is_not_offered_to_another_process(tmp_path: Path) -> None:
    ours = free_port()
    record = tmp_path / "port"
    record.write_text(str(ours))
    script = (
        "import pathlib, sys; from tickwheel_cli.local.ports import remembered_port\n"
        "print(remembered_port(pathlib.Path(sys.argv[1])))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script, record])) != ours


def test_remembered_port_changes_only_when_it_is_taken(tmp_path: Path) -> None:
    port = remembered_port(tmp_path / "port")
    assert remembered_port(tmp_path / "port") == port
    with socket.create_server(("127.0.0.1", port)):
        assert remembered_port(tmp_path / "port") != port
