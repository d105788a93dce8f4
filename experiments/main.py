"""The same as `confdiff run`: `python experiments/main.py --dataset=cifar10 --prior=0.8`."""

from confdiff_jax.cli.run import run

if __name__ == "__main__":
    run()
