"""`python -m dslbench.shipping`."""

from dslbench.cli.ship import main

if __name__ == "__main__":
    main()
