"""What a figure shows, for the tests of plots."""

from itertools import combinations

from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def caption(figure):
    return " ".join(figure.get_supxlabel().split())


def assert_legible(figure):
    """Check that no two labels overlap, and that none leaves the figure."""
    figure.draw_without_rendering()
    labels = [label for label in _labels(figure) if label.get_visible() and label.get_text()]
    page = figure.bbox.padded(1)
    for label in labels:
        assert all(page.contains(*corner) for corner in label.get_window_extent().corners()), label
    outlines = {label: _outline(label) for label in labels}
    for one, other in combinations(labels, 2):
        assert not outlines[one].intersects_path(outlines[other]), (one, other)


def _labels(figure):
    yield from figure.texts
    for ax in [*figure.axes, *(child for parent in figure.axes for child in parent.child_axes)]:
        yield from [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts]
        yield from ax.get_legend().get_texts() if ax.get_legend() else ()
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            for tick, place in zip(axis.get_major_ticks(), axis.get_majorticklocs(), strict=False):
                if axis.get_visible() and low <= place <= high:
                    yield from (tick.label1, tick.label2)


def _outline(label):
    """Return the rectangle that a label covers, which for a slanted one is far less than its upright box."""
    box, angle = label.get_window_extent(), label.get_rotation()
    label.set_rotation(0)
    level = label.get_window_extent()
    label.set_rotation(angle)
    centred = Bbox.from_bounds(-level.width / 2, -level.height / 2, level.width, level.height).padded(-0.5)
    move = Affine2D().rotate_deg(angle).translate(*box.corners().mean(axis=0))
    return Path(move.transform(centred.corners()[[0, 1, 3, 2, 0]]), closed=True)
