"""`python -m robustpca` runs the command."""

from robustpca.cli.main import main

main(prog_name="robustpca")
