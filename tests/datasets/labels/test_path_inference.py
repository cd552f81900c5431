"""Labels inferred from directory and file names."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfdl import UserError
from gfdl.analysis.cross_validation import make_folds
from gfdl.analysis.holdout import make_scoring_folds
from gfdl.datasets.labels import role_editing
from gfdl.datasets.labels.assignment import assign_labels
from gfdl.datasets.labels.options import LoadOptions
from gfdl.datasets.labels.path_inference import infer_patterns
from tests.factories import make_noise_photo

NAME_STRATEGY = st.text("abcé日1", min_size=1, max_size=4)
STATE_NAMES = ["ripe", "Unripe", "sliced", "rotten", "day-3"]
LAYOUTS = [
    "{state}",
    "{object}/{state}",
    "{state}/{object}",
    "{state} {object}",
    "{state}_{object}",
]


def format_labels(photos):
    """Return "<state> of <object>" for each of `photos`, omitting missing values."""
    return [" of ".join(row.dropna()) for _, row in photos.table[["state", "object"]].iterrows()]


def build_label_table(paths, load_options=None):
    """Return the label table of `paths`. By default, `load_options` are inferred."""
    load_options = load_options or LoadOptions(infer_patterns(paths))
    return assign_labels(paths, [], load_options).table.fillna("")


@given(
    prefix=st.lists(NAME_STRATEGY, max_size=3),
    has_splits=st.booleans(),
    states=st.sets(st.sampled_from(STATE_NAMES), min_size=2),
    objects=st.sets(NAME_STRATEGY, min_size=2),
    layout=st.sampled_from(LAYOUTS),
)
def test_labels_are_invariant_to_a_common_prefix_and_splits(
    prefix, has_splits, states, objects, layout
):
    splits = [["train"], ["test"]] if has_splits else [[]]
    expected_labels = {}
    for split, state, object_name in product(splits, states, objects):
        directory = layout.format(state=state, object=object_name)
        path = "/".join([*prefix, *split, directory, "x.jpg"])
        expected_labels[path] = [state, object_name if "{object}" in layout else ""]
    table = build_label_table(list(expected_labels))
    assert table[["state", "object"]].to_numpy().tolist() == list(expected_labels.values())


# In `layouts`, {s} is a state and {o} one of `other_names`. Alternatives are separated by bars.
@pytest.mark.parametrize(
    ("layouts", "states", "other_names", "expected_object_count"),
    [
        ("{o}_{s}", "fresh|rotten", "apple|mango|bell_pepper", 3),
        ("{s}{o}", "fresh|rotten", "apples|banana", 2),
        ("{o}{s}", "Fresh|Rotten", "Apple|Mango", 2),
        ("{o}___{s}", "Early_blight|Leaf_spot", "Tomato|Pepper,_bell", 2),
        ("{o}/{s}_{o}", "unripe|ripe|over_ripe", "train|test", 0),
        ("{s}_{o}", "cat|dog", "train|val", 0),
        ("{o}/{o}/{s}", "fresh|rotten", "seg_train|seg_test", 0),
        ("{o}/{s}", "fresh|rotten", "training_set|eval", 0),
        ("{o}/{s}", "valid|invalid", "train|test", 0),
        ("{s}", "half ripe|fully ripe|half dried|fully dried", "", 0),
        ("{s}", "day 1|day 2|week 1|week 2", "", 0),
        ("{o}/{s}", "whole|half|quarter|puree", "red apple|green apple|yellow pepper", 3),
        ("{o}/{s}/top|{o}/{s}/side", "ripe|unripe", "apple|pear|plum", 3),
        ("{o}/1/{s}|{o}/2/{s}", "reif|unreif", "apfel|birne", 4),
        ("{s}/{o}", "0|1", "split_1|split_2|split_3", 0),
    ],
)
def test_public_dataset_layouts_yield_their_states_and_objects(
    layouts, states, other_names, expected_object_count
):
    cases = product(layouts.split("|"), states.split("|"), other_names.split("|"))
    expected_states = {
        f"{layout.format(s=state, o=other_name)}/1.jpg": state
        for layout, state, other_name in cases
    }
    table = build_label_table(list(expected_states))
    assert list(table.state) == list(expected_states.values())
    assert len(set(table.object) - {""}) == expected_object_count


@pytest.mark.parametrize(
    "directories",
    [
        ["Anomalous", "Normal/Ripe", "Normal/Unripe"],
        ["apfel_frisch", "apfel_faul", "birne_frisch", "birne_faul"],
    ],
)
def test_ambiguous_layout_raises_with_distinct_candidate_options(load, directories):
    paths = [f"{directory}/1.jpg" for directory in directories]
    with pytest.raises(UserError, match="Pass pattern=") as error_info:
        load(paths)
    candidate_options = error_info.value.candidate_options.values()
    candidate_labels = [format_labels(load(paths, **options)) for options in candidate_options]
    assert len(set(map(tuple, candidate_labels))) == len(candidate_labels) > 1


def test_roles_assigned_to_one_path_generalize_to_the_others():
    paths = ["w/T10_d01_098_a_1.jpg", "w/Tam_d12_407_b_5.jpg"]
    unsplittable_depths = role_editing.find_unsplittable_depths(paths)
    load_options = LoadOptions(pattern=())
    for index, role in {1: "keep", 2: "time", 3: "object", 5: "state"}.items():
        parts = role_editing.split_path(paths[0], load_options, unsplittable_depths)
        load_options = role_editing.assign_part_role(load_options, paths[0], parts, index, role)
    table = build_label_table(paths, load_options)
    assert table.iloc[1].tolist()[1:] == ["5", "407", 12, "Tam"]


@pytest.mark.parametrize(
    ("directories", "expected_labels"),
    [
        (["train/ripe", "val/ripe"], ["ripe", "ripe"]),
        (["raw/test", "ripe/train"], ["raw", "ripe"]),
        (["control", "test"], ["control", "test"]),
        (["a/Ripe", "b/Ripe", "c/ripe "], ["Ripe of a", "Ripe of b", "Ripe of c"]),
        (["mu\u0302r", "mûr ", "vert"], ["mûr", "mûr", "vert"]),
        (["creamy_paste", "raw_paste"], ["creamy_paste", "raw_paste"]),
        (
            ["Baroque architecture", "Gothic architecture"],
            ["Baroque architecture", "Gothic architecture"],
        ),
        (["a/x", "a/y", "b/x", "b/y"], ["x of a", "y of a", "x of b", "y of b"]),
        (["a/w", "a/x", "b/y", "b/z"], ["a of w", "a of x", "b of y", "b of z"]),
        (["a/images", "b/images"], ["a", "b"]),
        (["a", "b", "b/more"], ["a", "b", "b"]),
        (["dried", "ripe/monday", "ripe/tuesday"], ["dried", "ripe", "ripe"]),
        (["test/test_images", "train/bad", "train/ok"], ["bad", "ok"]),
        (["a/raw", "b/raw", "b/ripe", "unlabelled/day1"], ["raw of a", "raw of b", "ripe of b"]),
        (["holiday"], [""]),
        (["DCIM/100APPLE", "DCIM/101APPLE"], ["", ""]),
    ],
)
def test_directory_names_determine_labels(load, directories, expected_labels):
    photos = load([f"{directory}/1.jpg" for directory in directories])
    assert format_labels(photos) == expected_labels


def test_explicit_pattern_makes_a_single_directory_a_state(load):
    paths = ["ripe/1.jpg", "ripe/2.jpg"]
    assert load(paths).states == []
    assert load(paths, pattern="{state}").states == ["ripe"]


def test_photos_without_labels_load_as_unlabeled(load):
    photos = load(["1.jpg", "2.jpg"])
    assert photos.summarize() == "2 photos with no states"
    assert photos.get_state_rows(None) in ([0, 1], [1, 0])


def test_unlabeled_photos_are_skipped_unless_requested(load):
    paths = ["a/1.jpg", "b/1.jpg", "loose.jpg", "unsorted/1.jpg"]
    assert list(load(paths).skipped.path) == paths[2:]
    photos = load(paths, keep_unlabelled=True)
    assert photos.summarize() == "4 photos in 2 states, 2 of them unlabelled"
    assert photos.skipped.empty


def test_predefined_test_split_excludes_duplicates_of_training_photos(load):
    paths = [f"{split}/{state}/1.jpg" for split in ("test", "train", "valid") for state in "ab"]
    files = {path: make_noise_photo(path) for path in paths}
    table = load(files | {"test/a/copy.jpg": files["train/a/1.jpg"]}).table
    assert set(table.split) == {"train", "val", "test"}
    scoring_folds = make_scoring_folds(table, make_folds(table))
    assert list(table.path[scoring_folds.is_tested]) == paths[:2]
