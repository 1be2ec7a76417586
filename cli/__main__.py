from ghostgpu.cli import main

main(prog_name="ghostgpu")
