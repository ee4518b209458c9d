"""The mean line and the mean quartic of the main job, over some of the single fits."""

import numpy as np
from _script import output_folder

import jaxpoly as jp
from jaxpoly import plot

SHOWN = 80


def main() -> None:
    out, result = output_folder(__doc__), jp.bias_variance()
    x = np.random.default_rng(0).uniform(0, 5, (SHOWN, 5))
    figure, panels = plot.canvas(2, title="Fits to five random points of y = 1/(1+x)")
    for row, (axes, degree) in enumerate(zip(panels, result.degrees, strict=True)):
        singles = axes.plot(
            result.x, jp.fit(x, 1 / (1 + x), degree)(result.x).T, color=plot.BLUE, alpha=0.15
        )
        singles[0].set(label=f"{SHOWN} single fits", alpha=0.4)
        axes.plot(result.x, result.truth, color="black", lw=2.5, label="truth")
        axes.plot(
            result.x, result.mean_curve[row], "--", color=plot.RED, lw=3, label="mean of all fits"
        )
        axes.set_ylim(-0.4, 1.6)
        plot.label(axes, "x", "y", f"Degree {degree}", loc="upper center")
        miss = result.mean_curve[row] - result.truth
        worst = np.abs(miss).argmax()
        print(
            f"Degree {degree}: the mean fit is furthest off at x = {result.x[worst]:g}, "
            f"by {miss[worst]:+.2f}; bias² is {result.bias2[row]:.4f}."
        )
    print("Most quartics hug the truth. A few, fitted to clustered points, drag the mean away.")
    figure.savefig(out / "model_mean.png")


if __name__ == "__main__":
    main()
