import gc

from ghostgpu.cli import main


def run() -> None:
    """The whole process. Its objects live until it ends, so collecting them only costs time."""
    gc.disable()
    try:
        main(prog_name="ghostgpu")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
