"""The Learn page: a tutorial on the method, with one interactive figure for each step."""

import streamlit as st

from gfdl.ui import components, page_guards, query_params, session
from gfdl.ui.messages import format_markdown
from gfdl.ui.panels.learn import figures
from gfdl.ui.panels.learn.steps import STEPS
from gfdl.workspace import repository

STEP_NUMBERS = [str(number) for number in range(1, len(STEPS) + 1)]


def format_step_label(step_number: str) -> str:
    """Return the Markdown label of the step with the 1-based `step_number`."""
    return format_markdown(t"{step_number} {STEPS[int(step_number) - 1].tab}")


def select_step(index: int) -> None:
    """Store the number of the step at the 0-based `index` in the query parameters."""
    query_params.set_values(step=STEP_NUMBERS[index])


with st.container(horizontal=True, vertical_alignment="bottom"):
    st.title("Learn", anchor=False, width="stretch")
    selected_number = query_params.render_bound_widget(
        st.segmented_control,
        "step",
        STEP_NUMBERS,
        "1",
        "Step",
        format_func=format_step_label,
        required=True,
        label_visibility="collapsed",
    )
step_index = STEP_NUMBERS.index(selected_number)
step = STEPS[step_index]
project = session.get_project()

text_column, figure_column = st.columns([1, 2], gap="medium")
if step.build_figure:
    payload = step.build_figure()
else:
    results = page_guards.require_project().snapshot.results
    if results is None:
        project = repository.open_sample()
        results = project.snapshot.results
    assert results
    payload = figures.build_photos_figure(results)
    with figure_column:
        page_guards.show_chance_warning(results)
with figure_column:
    components.mount("scene", project, "scene", **payload)
with text_column, st.container(key="lesson"):
    st.header(step.title, anchor=False)
    st.markdown(step.explanation)
    if not step.build_figure:
        st.caption(format_markdown(t"From “{project.name}”. {project.note}"))
    with st.container(horizontal=True):
        st.button(
            "Back",
            disabled=step_index == 0,
            on_click=select_step,
            args=[step_index - 1],
            shortcut="PageUp",
        )
        if step.build_figure:
            st.button(
                "Next",
                type="primary",
                on_click=select_step,
                args=[step_index + 1],
                shortcut="PageDown",
            )
        elif st.button("Watch it move", type="primary", icon=":material/play_arrow:"):
            st.switch_page("pages/geodesic.py")
    with st.expander("The equation", key=f"equation {step_index}"):
        st.latex(step.equation)
        st.caption(step.notation)
