"""`python -m autograd`: see `autograd.cli.command`."""

from autograd.cli.command import main, run

__all__ = ["main"]

if __name__ == "__main__":
    run()
