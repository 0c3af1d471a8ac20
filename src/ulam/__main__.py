"""`python -m ulam`."""

from ulam.cli import main

main()
