"""The app's entry point: `streamlit run app.py`."""

from mswohhf.ui import layout

layout.run_selected_page()
