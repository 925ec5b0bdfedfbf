"""The code that the app's pages share. Only this package and `pages/` import Streamlit."""
