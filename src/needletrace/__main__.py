"""Makes `python -m needletrace` the same as the `needletrace` command."""

from needletrace.cli.main import main

if __name__ == "__main__":
    main()
