"""The Geodesic page: animate the transition between two states."""

import streamlit as st

from gfdl.animation.heatmaps import HEATMAP_DESCRIPTION
from gfdl.animation.transition import get_transition
from gfdl.animation.views import describe_unavailable_views
from gfdl.features.backbones import PRECOMPUTED
from gfdl.ui import mask_editor, page_guards, share_dialog, widgets
from gfdl.ui.messages import escape_markdown
from gfdl.ui.panels import geodesic
from gfdl.ui.panels.sorted_photos import render_sorted_photos
from gfdl.ui.playback import render_player

VIEW_DESCRIPTIONS = {
    "real": "Every frame is from the collection, chosen by where it lies on the path.",
    "morph": "These frames are made up, by warping the photos in the strip into each other.",
    "repaint": "These frames are made up: the first photo takes on the strip's colours, and is "
    "changed until the model places it further along. Each frame's t and state are measured "
    "from it.",
}

share_dialog.render_results_heading("Geodesic")
project, results = page_guards.require_results()

with st.container(horizontal=True, vertical_alignment="bottom"):
    source, target = geodesic.select_state_pair(results.predictor)
    view_container = st.container(width="content")
    is_via_graph = geodesic.select_via_graph(results.predictor, source, target)
    external_photos = geodesic.request_start_photos(results)
    is_heatmap_visible = geodesic.select_heatmap()
    export_container = st.container(width="content")
candidate_rows = results.rankings.rank_start_photos(source, target)
start_photo = geodesic.select_start_photo(project, results, candidate_rows, external_photos)
# Present without an external photo too, so that the player is not mounted again.
with st.container(horizontal=True, vertical_alignment="center"):
    prediction_container = st.container()
    anchor_object = geodesic.select_anchor_object(results.photos, start_photo)

transition = get_transition(results, source, target, start_photo, is_via_graph, anchor_object)
with view_container:
    view = geodesic.select_view(transition)
with export_container:
    geodesic.render_export_menu(transition, view)
with prediction_container:
    geodesic.render_prediction(transition)
if view != "real" or not isinstance(start_photo, int):
    mask_editor.render_segmenter_download()
with mask_editor.render_mask_editor(project, results, start_photo):
    render_player(project, transition, view, is_heatmap_visible)

if is_heatmap_visible:
    view_description = HEATMAP_DESCRIPTION
elif view == "repaint" and results.predictor.backbone == PRECOMPUTED:
    view_description = "This model has no backbone to follow, so only the colours change."
else:
    view_description = VIEW_DESCRIPTIONS[view]
held_out_suffix = " when held out" if isinstance(start_photo, int) else ""
prediction_summary = (
    f"The first photo lies at t* = {transition.times[0]:.2f}, and is predicted "
    f"{transition.predicted_state}{held_out_suffix}."
)
notes = [*describe_unavailable_views(transition), *transition.list_notes()]
caption = " ".join([view_description, prediction_summary, *notes])
st.caption(escape_markdown(caption))
render_sorted_photos(project, transition, external_photos)

widgets.render_formula(
    "The geodesic is the shortest way to turn one state's subspace into the other's: each "
    r"principal vector in $U$ turns toward its partner, along $Y$, by $t$ times their angle. "
    r"A photo $x$ lies at the $t$ where $\Psi(t)$ holds most of it, by a model that never "
    "saw its label.",
    r"\Psi(t) = U \cos(t\Theta) + Y \sin(t\Theta), \qquad"
    r" t^*(x) = \operatorname*{arg\,max}_{t \in [0, 1]} \|\Psi(t)^\top x\|^2",
)
