"""The text of each step of the Learn page."""

from collections.abc import Callable
from typing import NamedTuple

from gfdl.ui.panels.learn import figures
from gfdl.ui.payloads.common import Payload


class Step(NamedTuple):
    """A step with the label `tab`, a `title`, an `explanation` and a LaTeX `equation`.

    `notation` defines the equation's symbols. `build_figure` returns the scene, and is None
    for the step that shows the open project's photos.
    """

    tab: str
    title: str
    explanation: str
    equation: str
    notation: str
    build_figure: Callable[[], Payload] | None


STEPS = [
    Step(
        "Subspace",
        "A state is a subspace",
        "A network turns each photo into a list of numbers: a point in space. Photos of one state "
        "vary in only a few ways, so their points lie near a flat sheet through the origin. Tilt "
        "the sheet until it holds the cloud.",
        r"P = \operatorname*{arg\,max}_{P^\top P = I} \sum_x \|P^\top x\|^2",
        "The columns of $P$ are the sheet's axes. In the app, a sheet has 20 axes, in a space of "
        "about 2,300 dimensions.",
        figures.build_subspace_figure,
    ),
    Step(
        "Angles",
        "Angles say how alike two states are",
        "Two states are two sheets. Pair up their directions, closest first, and each pair has an "
        "angle. In three dimensions two sheets always share a line, so one angle stays at 0°.",
        r"P_1^\top P_2 = V_1 \cos(\Theta) V_2^\top",
        r"The singular values are the cosines of the principal angles $\theta_k$. The overlap "
        r"is the mean of $\cos^2 \theta_k$.",
        figures.build_angles_figure,
    ),
    Step(
        "Geodesic",
        "The geodesic turns one into the other",
        "The shortest way between two sheets closes every angle at a steady pace, and carries the "
        "points along unharmed. Just averaging the sheets' axes ends in the same sheet, but twists "
        "and crushes the points on the way. Drag t to compare.",
        r"\Psi(t) = W(t) P_1 = U \cos(t\Theta) + Y \sin(t\Theta)",
        "$W(t)$ is the turn. $U$ holds the first sheet's paired directions, and $Y$ those toward "
        "which they turn. The blend is $(1 - t) P_1 + t P_2$.",
        figures.build_geodesic_figure,
    ),
    Step(
        "Sparse coding",
        "A few atoms rebuild a photo",
        "A state's dictionary is a set of directions, called atoms. Take the atom that points most "
        "nearly along what is still missing (dashed), or against it: a weight may be negative. Add "
        "it to the rebuilt photo (orange), and repeat. A photo belongs to the state that leaves "
        "least unexplained.",
        r"\min_a \|x - D a\|^2 \quad \text{with} \quad \|a\|_0 \le T_0",
        "$D$ holds the atoms, and the code $a$ may use $T_0$ of them. Choosing them one at a time "
        "is orthogonal matching pursuit (OMP).",
        figures.build_sparse_coding_figure,
    ),
    Step(
        "Training",
        "Training, and where it breaks",
        "Each round turns two states' atoms (arrows) toward the photos (dots) that use them. The "
        "weight η ties the states together along their geodesic. Set it to 3 and play: the method "
        "as Lee, Wei and Wang published it merges its atoms, and never settles.",
        r"\begin{gathered} \textstyle \sum_i \|X_i - D_i A_i\|_F^2 \\ \textstyle"
        r" - \eta \sum_{i \ne r} \|(W_i D_r)^\top D_i\|_F^2 \end{gathered}",
        "Their Algorithm 1 lowers this, where $W_i$ turns a reference state $r$ into state $i$. "
        "The second term rewards merged atoms, so the app takes it on orthonormal axes.",
        figures.build_training_figure,
    ),
    Step(
        "Your photos",
        "The same, on photos",
        "Now each dot is a photo of the open collection, seen in three of its dimensions. The "
        "arrow follows the middle of the turning subspace, which knows only the two end states. "
        "Where one state grows out of another, as in ripening, it meets the rest in order.",
        r"t^*(x) = \operatorname*{arg\,max}_{t \in [0, 1]} \|\Psi(t)^\top x\|^2",
        "A photo lies at the $t$ where the turning subspace holds most of it. The model never "
        "saw these photos.",
        None,
    ),
]
