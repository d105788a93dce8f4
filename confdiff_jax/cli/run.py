"""`confdiff run`: the paper's experiment."""

import time
from pathlib import Path
from typing import Any

import click

from confdiff_jax.cli import runtime
from confdiff_jax.cli.command import Command, json_line, json_option
from confdiff_jax.cli.dataset_flags import dataset_flags
from confdiff_jax.papers.config import PRESETS, Config
from confdiff_jax.papers.result import Accuracy, Result


def _named_numbers(_: Any, __: Any, texts: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in (text.split("=") for text in texts)}
    except ValueError:
        raise click.BadParameter("give NAME=NUMBER, like consistency=10.") from None


@click.command(cls=Command)
@click.option(
    "--dataset",
    help="A labelled table, an .npz, or a folder with a folder of pictures for each class; or "
    "digits (default), mnist, kmnist, fashion, cifar10, optdigits, usps, pendigits, letter, "
    "cnae9, gaussians (simulated) or tfds:NAME.",
)
@dataset_flags
@click.option("--prior", type=float, help="The share of positives.  [default: 0.5]")
@click.option(
    "--method",
    multiple=True,
    help="confdiff-abs (default), -relu, -unbiased, -match (default of fast), "
    "pcomp-abs, -relu, -unbiased, -teacher, binary-biased, noisy-unbiased, rank-pruning, "
    "bradley-terry, pconf, oracle-hard, oracle-soft, or my_module:name. Repeat it to compare.",
)
@click.option(
    "--preset",
    type=click.Choice(PRESETS),
    help="The paper's text (default), its released code, or our recipe (default for your own "
    "pictures). Flags win over it.",
)
@click.option(
    "--model", help="linear, mlp, mlp-release, convnet, resnet32, resnet34, or my_module:name."
)
@click.option("--epochs", type=int, help="Passes over the pairs.")
@click.option("--pairs", type=int, help="Pairs to draw.")
@click.option("--seeds", type=int, help="Seeds that train side by side.  [default: 5]")
@click.option("--seed", type=int, help="The first seed.  [default: 0]")
@click.option(
    "--out", type=Path, help="The output folder.  [default: under runs/, named after the config]"
)
@json_option
@click.option("--quiet", is_flag=True, help="Show no progress.")
@click.option("--tensorboard", is_flag=True, help="Log each epoch in the folder's tensorboard/.")
@click.option("--lr", type=float, help="Adam's learning rate.")
@click.option("--weight-decay", type=float, help="Coupled L2 weight decay.")
@click.option("--batch-size", type=int, help="Pairs in a batch.")
@click.option("--loss", help="logistic (default), sigmoid, hinge or squared.")
@click.option(
    "--option",
    "options",
    multiple=True,
    callback=_named_numbers,
    metavar="NAME=NUMBER",
    help="A method's own setting, like alpha=0.3 or consistency=10. Repeatable.",
)
@click.option(
    "--tune",
    is_flag=True,
    help="Choose --lr, --weight-decay and the teacher's weight by five-fold cross-validation.",
)
@click.option("--schedule", help="The learning rate is constant or cosine.")
@click.option("--held-out", type=float, help="The share of the pairs held out to choose the epoch.")
@click.option("--averaging", type=float, help="The decay of the weight average; 0 for none.")
@click.option("--shift", type=int, help="Move training images by up to this many pixels.")
@click.option("--flip/--no-flip", default=None, help="Mirror training images at random.")
@click.option("--input-noise", type=float, help="Noise added to scaled table rows in training.")
@click.option("--precision", help="float32 (default), or bfloat16 inside the method's model.")
@click.option(
    "--labeller-epochs",
    type=int,
    help="Epochs of the simulated labeller.  [default: 10, or more for small data of your own]",
)
@click.option("--labeller-items", type=int, help="Train the labeller on only this many items.")
@click.option("--test-items", type=int, help="Test on at most this many items.")
@click.option(
    "--no-prior", is_flag=True, help="Withhold the prior. Held-out pairs, as in fast, estimate it."
)
@click.option("--anchors", type=int, help="Reveal this many labels, to anchor the estimated prior.")
@click.option("--rescale", is_flag=True, help="Estimate how far the judges shrank c, and undo it.")
@click.option("--pair-share", type=float, help="Use only this share of the pairs.")
@click.option(
    "--prior-factor", type=float, metavar="ε", help="Tell the method ε times the true prior."
)
@click.option("--multiplicative-noise", type=float, metavar="σ", help="Multiply c by N(1, σ²).")
@click.option(
    "--additive-noise", type=float, metavar="σ", help="Add N(0, σ²) to c, and clip to ±1."
)
@click.option("--shrink", type=float, help="Multiply c by this factor.")
@click.option("--scale-points", type=int, help="Round c to a scale with this many points.")
@click.option("--random-share", type=float, help="Replace this share of c by random answers.")
@click.option("--sort-pairs", is_flag=True, help="Put the more positive item of each pair second.")
@click.option(
    "--split",
    help="batch: devices share each batch. seeds: each takes whole seeds.  [default: auto]",
)
@click.option("--memory-gb", type=float, help="Plan for this much memory on a device.")
@runtime.machine_options
def run(as_json: bool, method: tuple[str, ...], **flags: Any) -> None:
    """Run the ConfDiff experiment on labelled data, and print the test accuracy.

    Trains a simulated labeller, draws pairs, and trains all seeds together. After an
    interruption, the same command resumes.

    Examples:
      confdiff run --dataset digits
      confdiff run --dataset tumours.csv --col-label diagnosis --positive-classes malignant
      confdiff run --dataset cifar10 --prior 0.8 --preset fast
      confdiff run --dataset pendigits --preset release --method pcomp-teacher
      confdiff run --method confdiff-abs --method my_module:my_method
    """
    started = time.perf_counter()
    host_flags = {name: flags.pop(name) for name in runtime.HOST_FLAGS}
    methods = list(dict.fromkeys(method))
    flags["method"] = next(iter(methods), None)
    config = Config(**{name: value for name, value in flags.items() if value is not None})
    runtime.keep_freed_memory()
    lanes = config.seeds * (5 if config.tune else 1)
    runtime.start_jax(lanes=lanes, devices=config.devices, **host_flags)

    from confdiff_jax.papers import identity, own_settings, running
    from confdiff_jax.papers.experiment import Experiment
    from confdiff_jax.training.hosts import is_leader

    own_settings.check_outside(config.dataset, config.out or identity.RUNS)
    if len(methods) > 1:
        from confdiff_jax.papers.comparison import compare

        comparison = compare(config, methods)
        values, text = comparison.to_dict(), f"{comparison.table()}\nfiles  {comparison.out}"
    else:
        experiment = Experiment.prepare(config)
        out = Path(config.out or identity.default_folder(identity.settings(experiment.config)))
        running.introduce(experiment)
        result = running.run_prepared(experiment, out, started)
        values, text = result.to_dict() | {"out": str(out)}, _summary(result, out)
    if is_leader():
        click.echo(json_line(values) if as_json else text)


def _summary(result: Result, out: Path) -> str:
    config, seconds = result.config, result.seconds
    lines = [
        f"{config['dataset']}, prior {config['prior']:g}, {config['method']}, preset "
        f"{config['preset']}, {config['pairs']:,} pairs, {config['epochs']} epochs",
        f"accuracy  {result.accuracy}  ({' '.join(f'{x:.3f}' for x in result.accuracy.per_seed)})",
    ]
    if "dataset_content" in config:
        positive = ", ".join(map(repr, config["positive_classes"]))
        lines.append(f"chosen    model {config['model']}; positive: {positive}")
    figures = result.diagnostics
    if last := figures.get("last_epoch_accuracy"):
        lines.append(
            f"saved     {Accuracy.of(last)}  (the last epoch; accuracy is the last ten's mean)"
        )
    if config["no_prior"] and "prior_interval" in figures:
        estimates = zip(figures["prior_estimate"], figures["prior_interval"], strict=True)
        lines.append(
            "prior     " + "  ".join(f"{p:.3f} [{a:.2f}, {b:.2f}]" for p, (a, b) in estimates)
        )
    lines += [
        f"tuned     {', '.join(f'{k}={v:g}' for k, v in own.items())}"
        for own in figures.get("tuned", [])
    ]
    lines.append(
        f"time      {seconds.total:.1f} s ({seconds.compile:.1f} s compiling, "
        f"{seconds.train:.1f} s training the method)"
    )
    return "\n".join([*lines, f"files     {out}"])
