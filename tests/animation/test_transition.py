import numpy as np
import pytest
from PIL import Image

from gfdl.animation.external_photo import ExternalPhoto
from gfdl.animation.heatmaps import render_heatmaps
from gfdl.animation.rendering import RepaintRenderer, render_real_photos
from gfdl.animation.transition import Transition
from gfdl.errors import UserError
from gfdl.runs.result_files import encode_csv
from gfdl.workspace import repository
from gfdl.workspace.render_jobs import RenderJob
from tests.factories import make_noise_photo


def make_transition(source, target, start=None, via_graph=False):
    results = repository.open_sample().snapshot.results
    if start is None:
        start = results.rankings.rank_start_photos(source, target)[0]
    return Transition(results, source, target, start, via_graph)


@pytest.mark.parametrize("via_graph", [False, True])
def test_keyframes_show_one_object_in_each_state_in_order(via_graph):
    transition = make_transition("unripe", "rotten", via_graph=via_graph)
    keyframes = transition.photos.table.iloc[[transition.start, *transition.rows]]
    assert list(dict.fromkeys(keyframes.state)) == ["unripe", "ripe", "overripe", "rotten"]
    assert keyframes.object.nunique() == 1


def test_notes_report_the_absence_of_intermediate_states():
    notes = " ".join(make_transition("halved", "sliced").list_notes())
    assert "no state between halved and sliced" in notes


def test_discontinuous_transition_has_a_reported_gap_without_photos():
    transition = make_transition("ripe", "halved")
    assert transition.gaps
    for low, high in transition.gaps:
        assert not ((transition.positions > low) & (transition.positions < high)).any()
    low, high = max(transition.gaps, key=np.ptp)
    assert f"no photo between t = {low:.2f} and {high:.2f}" in " ".join(transition.list_notes())


def test_continuous_transition_has_no_gaps():
    assert make_transition("unripe", "rotten").gaps == []


def test_external_photo_starts_at_its_position_and_sorts_among_collection_photos():
    photos = repository.open_sample().snapshot.photos
    row = photos.get_state_rows("overripe")[0]
    predictor = repository.open_sample().snapshot.results.predictor
    photo = ExternalPhoto.from_bytes("=mine.jpg", photos.encode_jpeg(row, 448), predictor, 448)
    transition = make_transition("unripe", "rotten", photo)
    assert transition.predicted_state == "overripe"
    assert "unlike" not in str(transition.list_notes())
    assert transition.times[0] == pytest.approx(transition.positions[row], abs=0.15)
    assert (np.diff(transition.times) > 0).all()

    rows = [photos.get_state_rows(state)[0] for state in ("rotten", "unripe")]
    sorted_table = transition.build_sorted_table(rows, [photo])
    assert list(sorted_table.state.fillna("external")) == ["unripe", "external", "rotten"]
    by_state = transition.build_sorted_table(rows, [photo], "predicted")
    assert list(by_state.predicted) == ["unripe", "overripe", "rotten"]
    assert "\n'=mine.jpg," in encode_csv(sorted_table).decode()


def test_an_out_of_distribution_start_is_reported_scored_and_sorted_first():
    predictor = repository.open_sample().snapshot.results.predictor
    photo = ExternalPhoto.from_bytes("noise.jpg", make_noise_photo("noise"), predictor, 448)
    transition = make_transition("unripe", "rotten", photo)
    assert "unlike the collection" in transition.list_notes()[0]
    familiar_rows = np.flatnonzero(~transition.run.table.unfamiliar).tolist()
    first = transition.build_sorted_table(familiar_rows, [photo], "unfamiliar").iloc[0]
    assert (first.path, first.predicted) == ("noise.jpg", transition.predicted_state)
    assert 0 <= first.progress <= 1


def test_external_photo_follows_the_nearest_or_the_selected_object():
    results = repository.open_sample().snapshot.results
    objects = results.photos.table.object
    row = int(results.photos.table.path.str.endswith("tomato-1-01.webp").argmax())
    photo = ExternalPhoto("", results.photos.image(row), results.run.features[row])
    for anchor_object, expected_object in [(None, "tomato 1"), ("apple 2", "apple 2")]:
        transition = Transition(results, "unripe", "rotten", photo, anchor_object=anchor_object)
        assert set(objects[transition.rows]) == {expected_object}
    with pytest.raises(UserError, match="pear 99"):
        Transition(results, "unripe", "rotten", photo, anchor_object="pear 99")


def test_portrait_start_does_not_crop_landscape_photos(monkeypatch):
    transition = make_transition("unripe", "ripe")
    landscape = Image.new("RGB", (200, 100), "blue")
    landscape.paste("red", (0, 0, 10, 100))
    images = [Image.new("RGB", (100, 200), "white"), landscape]
    monkeypatch.setattr(transition, "load_images", lambda size: images)
    first, last = render_real_photos(transition, 200).frames
    assert first.size == last.size
    assert first.getpixel((100, 0)) == (255, 255, 255)
    assert last.getpixel((0, 100)) == (255, 0, 0)


def test_repaint_arrives_and_reports_measured_times_and_states():
    end_states = ("unripe", "rotten")
    transition = make_transition(*end_states)
    renderer = RepaintRenderer(transition, 256)
    color_animation = renderer.render_colors()
    animation = renderer.render_final()
    features = transition.predictor.embed_images(animation.frames)
    measured_times = transition.predictor.estimator.position(features, *end_states)
    assert animation.times == pytest.approx(measured_times, abs=0.02)
    assert animation.states == transition.predictor.estimator.predict(features).tolist()
    assert animation.states[-1] == "rotten"
    assert animation.times[-1] > max(color_animation.times[-1], 0.85)
    assert np.diff(animation.times).min() > -0.05
    first, last = np.asarray(animation.frames[0]), np.asarray(animation.frames[-1])
    assert (first[:12] == last[:12]).all()  # Rows of background.
    assert (first != last).mean() > 0.1


def test_cancelled_render_job_stops_and_caches_nothing():
    transition = make_transition("unripe", "ripe")
    job = RenderJob(transition, "repaint", 128)
    job.start_if_pending()
    job.cancel()
    job.join()
    assert job.animation
    assert not transition.animations


def test_heatmap_is_higher_on_the_late_half_of_a_composite_image():
    results = repository.open_sample().snapshot.results
    paths = results.photos.table.path
    rows = [paths.str.endswith(f"tomato-1-{number}.webp").argmax() for number in ("01", "12")]
    composite, late_image = (results.photos.image(row) for row in rows)
    composite.paste(late_image.crop((224, 0, 448, 448)), (224, 0))
    (overlay,) = render_heatmaps(results.run, results.predictor.state_sequence, [composite], rows)
    green_channel = np.asarray(overlay)[200:280, :, 1].astype(float)  # Rises from purple to yellow.
    assert green_channel[:, 250:310].mean() > green_channel[:, 140:200].mean() + 15
