"""Fit a cubic by gradient descent, and see that a flat loss does not mean convergence."""

from collections.abc import Iterator

import numpy as np
from _script import save
from matplotlib.animation import Animation, FuncAnimation
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import jaxpoly as jp
from jaxpoly import plot

TRUTH, START, STEPS, RATE = [-1, -4, 2, 1], [2, 1, -1, 1], 400, 2e-4
X, GRID = np.linspace(-3, 3, 50), np.linspace(-3, 3, 200)
FRAMES = 20


def draw_data(axes: Axes, y: np.ndarray, optimum: np.ndarray) -> None:
    axes.scatter(X, y, color="black", s=20, label="data")
    axes.plot(
        GRID, jp.predict(optimum, GRID), "--", color=plot.GREEN, lw=2.5, label="closed-form optimum"
    )


def animate(y: np.ndarray, run: jp.Descent, optimum: np.ndarray) -> Animation:
    figure, (axes,) = plot.canvas()
    draw_data(axes, y, optimum)
    (curve,) = axes.plot(GRID, jp.predict(START, GRID), color=plot.RED, lw=2.5, label="descent")
    plot.label(axes, "x", "y", "Step 0", loc="lower right")

    def show(step: int) -> list:
        curve.set_ydata(jp.predict(run.path[step], GRID))
        axes.title.set_text(f"Step {step}: loss {run.losses[step]:.0f}")
        return [curve, axes.title]

    steps = [0, *np.unique(np.geomspace(1, STEPS, FRAMES).round().astype(int))]
    return FuncAnimation(figure, show, steps)


def figures() -> Iterator[tuple[str, Figure | Animation]]:
    noise = 2 * np.random.default_rng(0).normal(size=(2, len(X)))
    y, fresh = np.asarray(jp.predict(TRUTH, X)) + noise
    run, optimum = jp.descend(START, X, y, STEPS, lr=RATE), np.asarray(jp.solve(X, y, 3))
    least = float(jp.loss(optimum, X, y))
    print(
        f"Loss: {run.losses[0]:.1f} at the start, {run.losses[-1]:.1f} after {STEPS} steps, "
        f"{least:.1f} at the optimum."
    )
    print(
        f"Loss on a fresh test set: {jp.loss(run.coef, X, fresh):.1f} "
        f"(optimum: {jp.loss(optimum, X, fresh):.1f})."
    )
    print(f"Coefficients: {run.coef.round(2)} by descent, {optimum.round(2)} in closed form.")
    print("The loss looks flat, yet the coefficients have not converged.")
    print(f"Cross-validation picks degree {jp.cross_validate(X, y, 10).best}.")

    figure, (axes,) = plot.canvas(title="A cubic fitted by gradient descent")
    draw_data(axes, y, optimum)
    axes.plot(GRID, jp.predict(START, GRID), color="grey", lw=2.5, label="initial")
    axes.plot(
        GRID, jp.predict(run.coef, GRID), color=plot.RED, lw=2.5, label=f"after {STEPS} steps"
    )
    plot.label(axes, "x", "y")
    yield "gradient_descent_fit", figure

    figure, (left, right) = plot.canvas(
        2, title="The loss looks flat while the coefficients still move"
    )
    left.plot(run.losses, color=plot.RED, lw=2.5, label="descent")
    left.axhline(least, color=plot.GREEN, ls="--", lw=2, label="closed-form optimum")
    plot.label(left, "step", "loss")
    for power, colour in enumerate([plot.BLUE, plot.ORANGE, plot.PURPLE, "black"]):
        right.plot(run.path[:, power], color=colour, lw=2.5, label=["1", "x", "x²", "x³"][power])
        right.axhline(optimum[power], color=colour, ls="--")
    right.set_ylim(top=4.5)
    plot.label(
        right,
        "step",
        "coefficient (dashed: optimum)",
        ncols=4,
        columnspacing=1,
        handlelength=1,
        loc="upper center",
    )
    yield "gradient_descent_loss", figure
    yield "gradient_descent", animate(y, run, optimum)


if __name__ == "__main__":
    save(figures(), __doc__)
