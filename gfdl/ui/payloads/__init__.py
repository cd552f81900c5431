"""Component data without Streamlit, shared by pages, routes and the HTML export."""
