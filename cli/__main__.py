import gc
import sys
from pathlib import Path

from ghostgpu.cli import main


def run() -> None:
    """The whole process. Its objects live until it ends, so collecting them only costs time."""
    gc.disable()
    try:
        main(
            prog_name="kubectl ghostgpu"
            if Path(sys.argv[0]).stem == "kubectl-ghostgpu"
            else "ghostgpu"
        )
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
