"""Compile the planner's .proto into the files that are kept beside it: python -m tests.harness.compile_proto"""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "services/planner/tickwheel_planner/grpc_api"
GENERATED = ("tickwheel.binpb", "messages.pyi")


def compile_into(target):
    outputs = [f"--descriptor_set_out={target / 'tickwheel.binpb'}", f"--pyi_out={target}"]
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, "tickwheel.proto"], cwd=FOLDER, check=True
    )
    (target / "tickwheel_pb2.pyi").replace(target / "messages.pyi")


if __name__ == "__main__":
    compile_into(FOLDER)
