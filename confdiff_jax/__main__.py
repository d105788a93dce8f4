"""`python -m confdiff_jax` is the `confdiff` command."""

from confdiff_jax.cli import main

if __name__ == "__main__":
    main(prog_name="confdiff")
