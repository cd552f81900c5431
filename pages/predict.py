"""The Predict page: classify photos that are not in the collection."""

import streamlit as st

from gfdl.ui import page_guards, session, widgets
from gfdl.ui.panels import predict

widgets.render_heading("Predict", session.get_project())
project, results = page_guards.require_results(
    "Score new photos with this model. They do not join the collection, and nothing is retrained."
)
predict.render_upload_forms(project, results.predictor)
batch = session.get_user_context().prediction_batch
if batch and batch.scored_by == (project.id, project.run_number):
    predict.render_predictions(project, results.predictor, batch)
else:
    st.caption(
        "To score photos without the app, export the collection under **Manage**, and run "
        "`gfdl predict FILE.gfdl PHOTOS`."
    )
