"""The Streamlit app: navigation, routes and middleware."""

import streamlit as st

from gfdl.paths import get_bundled_path
from gfdl.ui.messages import show_error
from gfdl.ui.routes import MIDDLEWARE, ROUTES, preload_library

PAGE_ICONS = {
    "collection": ":material/photo_library:",
    "train": ":material/model_training:",
    "map": ":material/scatter_plot:",
    "graph": ":material/hub:",
    "geodesic": ":material/play_circle:",
    "progress": ":material/trending_up:",
    "discover": ":material/lightbulb:",
    "predict": ":material/new_label:",
    "learn": ":material/school:",
}
_SCRIPTS_HTML = "".join(
    f"<script>{get_bundled_path('assets', name).read_text(encoding='utf-8')}</script>"
    for name in ("history-patch.js", "relative-path-patch.js")
)


def main() -> None:
    """Render the navigation, and run the selected page."""
    logo_path = get_bundled_path("assets", "icon.svg")
    st.set_page_config(page_title="GF-DL Explorer", page_icon=logo_path, layout="wide")
    st.logo(logo_path, size="large")
    st.html(get_bundled_path("assets", "app.css"))
    with st.container(key="script"):
        st.html(_SCRIPTS_HTML, unsafe_allow_javascript=True)
    # The default page has no URL path of its own, so it is hidden from the menu.
    home_page = st.Page("pages/home.py", title="GF-DL Explorer", default=True, visibility="hidden")
    menu_pages = [
        st.Page(f"pages/{name}.py", title=name.title(), icon=icon)
        for name, icon in PAGE_ICONS.items()
    ]
    page = st.navigation([home_page, *menu_pages], position="top")
    # Imported lazily: these load the library, which would delay the server's start.
    from gfdl.ui import playback, query_params

    if page.url_path != "geodesic":
        playback.cancel_rendering()
    query_params.sync_page(page.url_path)
    page.run()


app = st.App(
    main, routes=ROUTES, middleware=MIDDLEWARE, lifespan=preload_library, on_script_error=show_error
)
