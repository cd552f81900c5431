"""The Home page: one transition of the open project, or of the sample if it has no results."""

import streamlit as st

from gfdl.animation.transition import get_transition
from gfdl.ui import components, page_guards, session
from gfdl.ui.messages import format_markdown
from gfdl.ui.payloads import player
from gfdl.workspace import repository

project = session.get_project()
snapshot = project.snapshot
results = snapshot.results
if results is None and snapshot.photos.has_time and not snapshot.raw_collection.states:
    st.switch_page("pages/geodesic.py")  # Its page guard starts training on an unlabeled series.
if results is None or snapshot.is_outdated or project.find_stale_source():
    project = repository.open_sample()
    results = project.snapshot.results
assert results
source, target = results.predictor.end_states

st.title("See how things change state", anchor=False)
page_guards.show_chance_warning(results)
with st.container(horizontal=True, vertical_alignment="center"):
    introduction = format_markdown(
        t"The app learned the path from **{source}** to **{target}**, and moves "
        t"along it from t = 0 to 1."
    )
    st.markdown(introduction, width="stretch")
    if st.button("Use your own photos", type="primary", icon=":material/add_photo_alternate:"):
        st.switch_page("pages/collection.py", query_params={"add": "photos"})
if project.id == repository.SAMPLE_ID:
    payload = player.load_showpiece_payload(results)
else:
    start_row = results.rankings.rank_start_photos(source, target)[0]
    transition = get_transition(results, source, target, start_row)
    payload = player.build_player_payload(transition, player.CHARTS[:1])
components.mount("player", project, "player", **payload)
st.caption(format_markdown(t"From the collection “{project.name}”. {project.note}"))
