"""The Streamlit interface: the server, session state, and the widgets that pages compose."""
